package api_test

import (
	"flag"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/view"
)

const describedAt = "../../docs/openapi.json"

var update = flag.Bool("update", false, "write docs/openapi.json from the code")

func TestOpenAPI_IsTheOneInTheRepository(t *testing.T) {
	served := start(t).As("").Get("/openapi.json").Want(http.StatusOK).Body
	if *update {
		if err := os.WriteFile(describedAt, []byte(served), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(readFile(t, describedAt), served); diff != "" {
		t.Errorf("the API has changed; if that is meant, run go test ./internal/api -run OpenAPI -update\n%s", diff)
	}
}

// readFile takes a file as git may have checked it out on Windows.
func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestManual_NamesEveryRouteAndEvent(t *testing.T) {
	s, manual := start(t), readFile(t, "../../docs/api.md")
	eventType, _ := reflect.TypeFor[view.Event]().FieldByName("Type")
	for _, name := range append(routes(s), strings.Split(eventType.Tag.Get("enum"), ",")...) {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/api.md does not mention %s", name)
		}
	}
}
