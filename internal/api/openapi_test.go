package api_test

import (
	"flag"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/api/apitest"
)

const describedAt = "../../docs/openapi.json"

var update = flag.Bool("update", false, "write docs/openapi.json from the code")

func TestOpenAPI_IsTheOneInTheRepository(t *testing.T) {
	t.Parallel()
	served := apitest.Start(t, apitest.Config{}).As("").Get("/openapi.json").Want(http.StatusOK).Body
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
