//go:build system && long

package e2e

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// zabbix is the real server and its API, from Debian's packages, on a database of their own.
type zabbix struct {
	t                 *testing.T
	api               rig.Client
	session           string
	trapper, database string // a host with its port, and a port
}

// object is an argument of Zabbix's API.
type object = map[string]any

// runServer stops it gently, since PostgreSQL and Zabbix would leave shared memory behind.
func runServer(t *testing.T, command ...string) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Dir = rig.CleanEnv(), "/"
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	p := rig.Must(rig.Spawn(cmd))(t)
	t.Cleanup(func() {
		_ = syscall.Kill(p.PID(), syscall.SIGINT)
		_, _ = p.Wait(rig.Patience)
		p.Kill()
	})
}

func run(command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = "/"
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, out)
	}
	return nil
}

func (z *zabbix) startDatabase(dir string) {
	t := z.t
	var asOwner []string
	if os.Geteuid() == 0 { // PostgreSQL refuses to be root.
		asOwner = []string{"setpriv", "--reuid=nobody", "--pdeathsig=keep"}
		rig.Check(t, run("chown", "nobody", dir))
	}
	versions := rig.Must(filepath.Glob("/usr/lib/postgresql/*/bin"))(t)
	if len(versions) == 0 {
		t.Fatal("install postgresql")
	}
	bin, data := versions[len(versions)-1], filepath.Join(dir, "data")
	rig.Check(t, run(append(asOwner, bin+"/initdb", "--no-sync", "--auth=trust", "--username=zabbix", "--encoding=UTF8", "--locale=C", data)...))
	runServer(t, append(asOwner, bin+"/postgres", "-D", data, "-h", "127.0.0.1", "-p", z.database, "-k", "", "-F")...)
	psql := bin + "/psql -h 127.0.0.1 -p " + z.database + " -U zabbix -d postgres -q -v ON_ERROR_STOP=1"
	rig.Eventually(t, func() error { return run("sh", "-c", psql+" -c ''") })
	// The host that comes with Zabbix would be polled.
	rig.Check(t, run("sh", "-c", "cd /usr/share/zabbix-server-pgsql && "+
		"(zcat schema.sql.gz images.sql.gz data.sql.gz; echo 'UPDATE hosts SET status = 1 WHERE status = 0;') | "+psql+" >/dev/null"))
}

// startAPI serves a copy of the front end, since Debian's takes its settings only from /etc.
func (z *zabbix) startAPI(dir string) {
	t := z.t
	root, settings := filepath.Join(dir, "ui"), filepath.Join(dir, "zabbix.conf.php")
	rig.Check(t, run("cp", "-RL", "/usr/share/zabbix", root))
	rig.Check(t, run("sed", "-i", "s|/etc/zabbix/zabbix.conf.php|"+settings+"|", root+"/include/classes/core/CConfigFile.php"))
	host, port, _ := net.SplitHostPort(z.trapper)
	rig.Check(t, os.WriteFile(settings, fmt.Appendf(nil, `<?php
		$DB = ['TYPE' => 'POSTGRESQL', 'SERVER' => '127.0.0.1', 'PORT' => '%s', 'DATABASE' => 'postgres', 'USER' => 'zabbix', 'PASSWORD' => '', 'DOUBLE_IEEE754' => true];
		$ZBX_SERVER = '%s'; $ZBX_SERVER_PORT = '%s';`, z.database, host, port), 0o600))
	address := rig.FreeAddress(t)
	runServer(t, "php", "-q", "-d", "error_reporting=0", "-S", address, "-t", root)
	z.api = rig.Client{URL: "http://" + address, HTTP: &http.Client{}}
	rig.Eventually(t, func() error { return z.api.Call(t.Context(), http.MethodGet, "/robots.txt", nil, nil) })
	z.call("user.login", object{"username": "Admin", "password": "zabbix"}, &z.session)
}

func (z *zabbix) startServer(dir string) {
	_, port, _ := net.SplitHostPort(z.trapper)
	settings := filepath.Join(dir, "zabbix_server.conf")
	rig.Check(z.t, os.WriteFile(settings, []byte(strings.Join([]string{
		"DBHost=127.0.0.1", "DBPort=" + z.database, "DBName=postgres", "DBUser=zabbix", "ListenIP=127.0.0.1", "ListenPort=" + port,
		"LogType=console", "DebugLevel=2", "AllowRoot=1", "PidFile=" + dir + "/pid", "SocketDir=" + dir, "StartTrappers=1", "StartAlerters=1",
		"StartPollers=0", "StartPollersUnreachable=0", "StartPingers=0", "StartDiscoverers=0", "StartHTTPPollers=0", "StartProxyPollers=0", "",
	}, "\n")), 0o600))
	runServer(z.t, "/usr/sbin/zabbix_server", "--foreground", "--config", settings)
}

func (z *zabbix) call(method string, params, result any) {
	z.t.Helper()
	request := object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
	if z.session != "" {
		request["auth"] = z.session
	}
	answer := rig.Must(rig.Post[struct{ Result, Error json.RawMessage }](z.t.Context(), z.api, "/api_jsonrpc.php", request))(z.t)
	if answer.Error != nil {
		z.t.Fatalf("%s: %s", method, answer.Error)
	}
	if result != nil {
		rig.Check(z.t, json.Unmarshal(answer.Result, result))
	}
}

// create returns the id of what it makes.
func (z *zabbix) create(kind string, params object) string {
	z.t.Helper()
	var made map[string][]string
	z.call(kind+".create", params, &made)
	for _, ids := range made {
		return ids[0]
	}
	return ""
}

// setUp does what the media type's description says, for a host that has a trigger on each item.
func (z *zabbix) setUp(urls, token string, items ...string) {
	z.call("configuration.import", object{
		"format": "yaml", "source": string(rig.Must(os.ReadFile("../../deploy/zabbix.yaml"))(z.t)),
		"rules": object{"mediaTypes": object{"createMissing": true}},
	}, nil)
	var media []struct{ MediaTypeID string }
	z.call("mediatype.get", object{"filter": object{"name": "dibs"}}, &media)
	const secret = 1
	z.call("usermacro.createglobal", []object{
		{"macro": "{$DIBS.URL}", "value": urls}, {"macro": "{$DIBS.TOKEN}", "value": token, "type": secret}, {"macro": "{$ZABBIX.URL}", "value": "https://zabbix.example/"},
	}, nil)
	// Zabbix tells nobody of their own update, so the media is another user's.
	const superAdminRole, administrators = "3", "7"
	user := z.create("user", object{
		"username": "dibs", "passwd": "only for a test", "roleid": superAdminRole, "usrgrps": []object{{"usrgrpid": administrators}},
		"medias": []object{{"mediatypeid": media[0].MediaTypeID, "sendto": "zabbix"}},
	})
	send := []object{{"operationtype": 0, "opmessage": object{"default_msg": 1}, "opmessage_usr": []object{{"userid": user}}}}
	z.create("action", object{"name": "dibs", "eventsource": 0, "operations": send, "recovery_operations": send, "update_operations": send})
	host := z.create("host", object{"host": "db1", "name": "数据库一", "groups": []object{{"groupid": z.create("hostgroup", object{"name": "db"})}}})
	for _, item := range items {
		const trapper, unsigned, disaster = 2, 3, 5
		z.create("item", object{"hostid": host, "name": item, "key_": item, "type": trapper, "value_type": unsigned})
		z.create("trigger", object{
			"description": item + ` "满了" {$NO.SUCH}`, "expression": "last(/db1/" + item + ")>90", "priority": disaster,
			"opdata": "已用 {ITEM.LASTVALUE1}%", "comments": "{INVENTORY.LOCATION}{ITEM.NAME9}请清理",
		})
	}
}

// measure gives an item a value, as zabbix_sender would.
func (z *zabbix) measure(item string, value int) {
	z.t.Helper()
	body := fmt.Sprintf(`{"request": "sender data", "data": [{"host": "db1", "key": %q, "value": "%d"}]}`, item, value)
	rig.Eventually(z.t, func() error {
		conn, err := net.Dial("tcp", z.trapper)
		if err != nil {
			return err
		}
		defer conn.Close()
		if _, err := conn.Write(append(binary.LittleEndian.AppendUint64([]byte("ZBXD\x01"), uint64(len(body))), body...)); err != nil {
			return err
		}
		if answer, _ := io.ReadAll(conn); !strings.Contains(string(answer), "processed: 1") {
			return fmt.Errorf("the trapper said %q", answer)
		}
		return nil
	})
}

// awaitSent waits until Zabbix has run the script so often, without a failure.
func (z *zabbix) awaitSent(count int) {
	z.t.Helper()
	rig.Eventually(z.t, func() error {
		var messages []struct{ Status, Error string }
		if z.call("alert.get", object{}, &messages); strings.Count(fmt.Sprint(messages), "{1 }") != count {
			return fmt.Errorf("the messages are %v", messages)
		}
		return nil
	})
}

func TestZabbix_TriggersAcknowledgesAndResolves(t *testing.T) {
	o := openOffice(t, staff(t, 1), "[alerts.zabbix]\nformat = \"events\"\napp = \"ops\"\nto = { users = [\"u0001\"] }")
	dir := rig.Must(os.MkdirTemp("", "zabbix"))(t) // One that another user may enter.
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	z := &zabbix{t: t, trapper: rig.FreeAddress(t), database: fmt.Sprint(rig.Port(t))}
	z.startDatabase(dir)
	z.startAPI(dir)
	z.setUp(o.cluster.Nodes[0].URL+"/, "+o.cluster.Nodes[1].URL, o.cluster.Token, "disk", "inodes")
	z.startServer(dir)
	problem := func(item string, sent int) (event string, d view.Detail) {
		z.measure(item, 97)
		z.awaitSent(sent)
		var problems []struct{ EventID string }
		z.call("problem.get", object{"search": object{"name": item}}, &problems)
		return problems[0].EventID, o.card(o.find("zabbix-" + problems[0].EventID))
	}
	const acknowledge, comment = 2, 4
	update := func(event string, action, sent int) {
		z.call("event.acknowledge", object{"eventids": event, "action": action, "message": "在看"}, nil)
		z.awaitSent(sent)
	}

	event, disk := problem("disk", 1)
	o.awaitCopies(disk.ID, 1, "严重告警", `disk "满了"`, "已用 97%", "请清理", "数据库一", "开始")
	if shown := o.copyOf(disk.ID, "u0001").Text(); strings.ContainsAny(shown, "{*") || !strings.HasPrefix(disk.Link, "https://zabbix.example/tr_events.php?triggerid=") {
		t.Errorf("the card links to %s, and shows\n%s", disk.Link, shown)
	}
	if update(event, comment, 2); o.card(disk.ID).Alert.Acknowledged {
		t.Error("a comment acknowledged the alert")
	}
	if update(event, acknowledge, 3); !o.card(disk.ID).Alert.Acknowledged {
		t.Error("the alert is not acknowledged")
	}
	z.measure("disk", 50)
	if d := o.awaitState(disk.ID, card.Completed); d.Alert.Resolution != card.Resolved {
		t.Errorf("the card ended as %+v", d.Alert)
	}
	update(event, comment, 5)

	o.cluster.Nodes[0].Kill()
	event, inodes := problem("inodes", 6)
	o.copyOf(inodes.ID, "u0001")
	o.press(inodes.ID, "u0001", "claim")
	o.press(inodes.ID, "u0001", "done")
	update(event, comment, 7)
	if cards := o.board().TaskIDs(); len(cards) != 2 {
		t.Errorf("two problems made the cards %v", cards)
	}
}
