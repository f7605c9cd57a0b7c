package node

import (
	"net/http"
	"testing"
)

func TestNode_PointsOutAVariableAndAWrongCallbackPath(t *testing.T) {
	nodes := newNodes(t, 1)
	n := nodes[0]
	addApp(t, nodes)
	n.append("[clients.ci]\nrole = \"send\"\ntoken = \"${CI_TOKEN}\"")
	startAll(n)
	wantText(t, describe(t, n.Doctor(t.Context())), "warn [n1] config: clients.ci.token: variables are not expanded", "token_file")

	check := must(http.NewRequest(http.MethodGet, "http://"+n.place.CallbackAddress()+"/wecom/ops?msg_signature=a&echostr=b", nil))
	if status, _ := fetch(t, check); status != http.StatusNotFound {
		t.Errorf("a URL check at the wrong path: %d", status)
	}
	wantText(t, n.log.String(), "token_file", "end the callback URL in /callback/ops")
}
