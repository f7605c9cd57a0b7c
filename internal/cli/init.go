package cli

import (
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dibs/internal/config"
	"dibs/internal/node"
)

func newInitCommand(e *env) *cobra.Command {
	var out string
	var add, renew bool
	cmd := &cobra.Command{
		Use:   "init --out DIR [NAME=HOST ...]",
		Short: "Write the config and certificates of each node",
		Long: `Write DIR/NAME/ for each node, with its config, its certificates and the admin
token. With no NAME=HOST, write one node, n1, on 127.0.0.1.

A node listens on its HOST: 8470 for WeCom, 8471 for the API, 8472 for its
peers. NAME=HOST:9470 moves the three to 9470, 9471 and 9472, and
NAME=HOST:9000,9100,9200 gives each.

DIR/ca.key signs the nodes' certificates. No node needs it; --add and --renew
do. --add also lists the new nodes in the older ones' files. Nothing else is
overwritten, except the certificates that --renew replaces.`,
		Example: `  dibs init --out cluster n1=10.0.0.1 n2=10.0.0.2 n3=10.0.0.3
  dibs init --out cluster --add n4=10.0.0.4 n5=10.0.0.5
  dibs init --out cluster --renew`,
		RunE: func(_ *cobra.Command, args []string) error {
			if out == "" {
				return usageErrorf("--out needs a folder")
			}
			if renew {
				return e.renew(node.Folder(out), args)
			}
			if len(args) == 0 {
				if add {
					return usageErrorf("--add needs NAME=HOST for each new node")
				}
				args = []string{"n1=127.0.0.1"}
			}
			return e.initNodes(node.Folder(out), args, add)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the folder to write")
	cmd.Flags().BoolVar(&add, "add", false, "add nodes to the cluster that the folder holds")
	cmd.Flags().BoolVar(&renew, "renew", false, "replace the certificates of the named nodes, or of all")
	cmd.MarkFlagsMutuallyExclusive("add", "renew")
	return cmd
}

// initResult is what init prints as JSON.
type initResult struct {
	CAKey string     `json:"ca_key"`
	Nodes []initNode `json:"nodes"`
}

type initNode struct {
	Name     string `json:"name"`
	Config   string `json:"config"`
	Callback string `json:"callback,omitempty"`
	API      string `json:"api,omitempty"`
	Peer     string `json:"peer,omitempty"`
}

func (e *env) initNodes(folder node.Folder, args []string, add bool) error {
	result := initResult{CAKey: filepath.Join(string(folder), node.CAKeyFile)}
	var places []node.Place
	for _, arg := range args {
		p, err := parsePlace(arg)
		if err != nil {
			return usageErrorf("%s: %w", arg, err)
		}
		places = append(places, p)
		result.Nodes = append(result.Nodes, initNode{p.Name, folder.ConfigPath(p.Name), p.CallbackAddress(), p.APIAddress(), p.PeerAddress()})
	}
	write, steps := folder.Create, result.firstSteps
	if add {
		write, steps = folder.Add, result.addSteps
	}
	if err := write(places); err != nil {
		return err
	}
	return e.print(result, func(w io.Writer) {
		fmt.Fprintln(w, "NODE\tCONFIG\tWECOM\tAPI\tPEER")
		for _, n := range result.Nodes {
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", n.Name, n.Config, n.Callback, n.API, n.Peer)
		}
		steps(w)
	})
}

func (r initResult) firstSteps(w io.Writer) {
	first := r.Nodes[0]
	fmt.Fprintf(w, `
The CA's key is %s. Keep it safe, and off the nodes: it is needed
only to add nodes and to renew certificates.

Next:
  1. Append your WeCom app to each dibs.toml, which has an example.
  2. %s
  3. In WeCom, set the app's callback URL to one that leads to
       http://%s/callback/ops
  4. Check the whole setup:
       dibs doctor --config %s
`, r.CAKey, first.startAdvice(), first.Callback, first.Config)
	if len(r.Nodes)%2 == 0 {
		fmt.Fprintf(w, "\n%d nodes survive no more failures than %d do. Run 1, 3 or 5.\n", len(r.Nodes), len(r.Nodes)-1)
	}
}

func (r initResult) addSteps(w io.Writer) {
	fmt.Fprint(w, `
The older nodes' files in this folder now list the new ones.

Next:
  1. On each older node's machine, add to the peers in its dibs.toml, unless that is
     the file in this folder, and run 'systemctl reload dibs':
`)
	for _, n := range r.Nodes {
		fmt.Fprintf(w, "       peers.%s = %q\n", n.Name, n.Peer)
	}
	fmt.Fprintf(w, `  2. Append the older nodes' apps and other sections to each new dibs.toml.
  3. %s
  4. New nodes join by themselves. Check the whole setup:
       dibs doctor --config %s
`, r.Nodes[0].startAdvice(), r.Nodes[0].Config)
}

func (n initNode) startAdvice() string {
	return fmt.Sprintf(`Copy the files of each new node to %s/ on its machine, and there:
       systemctl enable --now dibs
     Without the package, start each as in:
       dibs serve --config %s`, filepath.Dir(config.InstalledPath), n.Config)
}

func (e *env) renew(folder node.Folder, names []string) error {
	if len(names) == 0 {
		var err error
		if names, err = folder.Nodes(); err != nil {
			return err
		}
	}
	if err := folder.Renew(names); err != nil {
		return err
	}
	result := initResult{CAKey: filepath.Join(string(folder), node.CAKeyFile)}
	for _, name := range names {
		result.Nodes = append(result.Nodes, initNode{Name: name, Config: folder.ConfigPath(name)})
	}
	return e.print(result, func(w io.Writer) {
		fmt.Fprintf(w, "Renewed the certificates of %s.\n", strings.Join(names, ", "))
		fmt.Fprintf(w, "Copy %s and %s from each node's folder to its machine, and run 'systemctl reload dibs'.\n", config.NodeCertFile, config.NodeKeyFile)
	})
}

// parsePlace reads NAME=HOST, NAME=HOST:PORT or NAME=HOST:PORT,PORT,PORT.
func parsePlace(arg string) (node.Place, error) {
	name, where, ok := strings.Cut(arg, "=")
	if !ok {
		return node.Place{}, errors.New("expected NAME=HOST, such as n1=10.0.0.1")
	}
	if err := config.CheckName(name); err != nil {
		return node.Place{}, err
	}
	host, portList, err := net.SplitHostPort(where)
	if err != nil {
		host, portList = strings.Trim(where, "[]"), strconv.Itoa(config.CallbackPort)
	}
	ip := net.ParseIP(host)
	if ip.IsUnspecified() || (ip == nil && !regexp.MustCompile(`^[\w.-]+$`).MatchString(host)) || strings.Contains(portList, "/") {
		return node.Place{}, errors.New("expected the host name or IP address by which the other nodes reach this one")
	}
	var ports []int
	for text := range strings.SplitSeq(portList, ",") {
		port, _ := strconv.Atoi(text)
		ports = append(ports, port)
	}
	if len(ports) == 1 {
		ports = append(ports, ports[0]+1, ports[0]+2)
	}
	if len(ports) != 3 || min(ports[0], ports[1], ports[2]) < 1 || max(ports[0], ports[1], ports[2]) > 65535 {
		return node.Place{}, errors.New("expected the first of three consecutive ports, or the three as CALLBACK,API,PEER")
	}
	return node.Place{Name: name, Host: host, CallbackPort: ports[0], APIPort: ports[1], PeerPort: ports[2]}, nil
}
