package cluster

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// identity says who a node is. It lies in the same file as the node's votes and
// log, so a node that has forgotten those cannot return as the same voter.
type identity struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Lineage names the cluster's history: an id from its founding and one more
	// from each recovery. It is empty until the node founds or joins a cluster.
	Lineage []string `json:"lineage"`
}

const identityKey = "DibsIdentity"

func randomID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// loadIdentity returns the zero identity for a new data folder.
func loadIdentity(stable raft.StableStore) (id identity, err error) {
	err = getJSON(stable, identityKey, &id)
	return id, err
}

func (id identity) save(stable raft.StableStore) error { return setJSON(stable, identityKey, id) }

// cluster is the id from the founding, or empty.
func (id identity) cluster() string {
	if len(id.Lineage) == 0 {
		return ""
	}
	return withoutSuffix(id.Lineage[0])
}

// supersedes reports whether the cluster of one lineage was recovered from the other's.
func supersedes(lineage, other []string) bool {
	n := len(other)
	return n > 0 && len(lineage) > n && slices.EqualFunc(lineage[:n], other, sameButForSkips)
}

// server is one entry of the membership.
type server struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Address string `json:"address"`
	Voter   bool   `json:"voter"`
}

func (s server) raftID() raft.ServerID { return raft.ServerID(s.Name + "/" + s.ID) }

// raftAddress carries the id, because raft hands its dialler nothing but the
// address, and a wiped node at the same host and port must not answer for the
// member that it used to be.
func (s server) raftAddress() raft.ServerAddress {
	return raft.ServerAddress(string(s.raftID()) + "@" + s.Address)
}

func serverAt(address raft.ServerAddress) server {
	name, rest, _ := strings.Cut(string(address), "/")
	id, hostPort, _ := strings.Cut(rest, "@")
	return server{Name: name, ID: id, Address: hostPort}
}

type servers []server

func serversOf(configuration raft.Configuration) servers {
	list := make(servers, len(configuration.Servers))
	for i, s := range configuration.Servers {
		list[i] = serverAt(s.Address)
		list[i].Voter = s.Suffrage == raft.Voter
	}
	slices.SortFunc(list, func(a, b server) int { return strings.Compare(a.Name, b.Name) })
	return list
}

// allVoting is the configuration in which every one of the list votes.
func (list servers) allVoting() (configuration raft.Configuration) {
	for _, s := range list {
		configuration.Servers = append(configuration.Servers,
			raft.Server{Suffrage: raft.Voter, ID: s.raftID(), Address: s.raftAddress()})
	}
	return configuration
}

func (list servers) find(match func(server) bool) (server, bool) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i], true
	}
	return server{}, false
}

func (list servers) withID(id string) (server, bool) {
	return list.find(func(s server) bool { return s.ID == id })
}

func (list servers) named(name string) (server, error) {
	if s, ok := list.find(func(s server) bool { return s.Name == name }); ok {
		return s, nil
	}
	return server{}, refuse("no member is named %q; the members are %s", name, strings.Join(list.names(), ", "))
}

func (list servers) names() []string {
	names := make([]string, len(list))
	for i, s := range list {
		names[i] = s.Name
	}
	return names
}

func checkName(name string) error {
	if name == "" || strings.ContainsAny(name, "/@") {
		return fmt.Errorf("a node's name must not be empty or hold / or @, as %q does", name)
	}
	return nil
}
