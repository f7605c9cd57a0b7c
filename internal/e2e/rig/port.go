package rig

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"testing"
)

// These ports lie below those of outgoing connections, one of which could
// otherwise take a node's port while it is down.
const firstPort, lastPort = 30000, 32767

// Ports hands out TCP ports on loopback. It holds the UDP port of the same
// number as a lock, which other rigs respect and which ends with the process.
type Ports struct{ locks []net.PacketConn }

// Address reserves a port, and returns it as host:port.
func (p *Ports) Address() (string, error) {
	for range 1000 {
		address := "127.0.0.1:" + strconv.Itoa(firstPort+rand.IntN(lastPort-firstPort+1))
		lock, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		if l, err := net.Listen("tcp", address); err == nil {
			p.locks = append(p.locks, lock)
			return address, l.Close()
		}
		lock.Close()
	}
	return "", errors.New("no free port on loopback")
}

// Release gives every port back.
func (p *Ports) Release() {
	for _, lock := range p.locks {
		lock.Close()
	}
	p.locks = nil
}

// Port reserves a port until the test ends.
func Port(t testing.TB) int {
	t.Helper()
	var ports Ports
	t.Cleanup(ports.Release)
	address, err := ports.Address()
	if err != nil {
		t.Fatal(err)
	}
	return int(netip.MustParseAddrPort(address).Port())
}
