package api_test

import (
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/api/apitest"
	"dibs/internal/e2e/rig"
)

func TestMain(m *testing.M) {
	rig.Parallel(6)
	m.Run()
}

func start(t *testing.T) *apitest.Site {
	t.Parallel()
	return apitest.Start(t, apitest.Config{})
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// insist repeats a request that gets 503, as a client would. A busy machine may
// hold an election, or take long over a commit, at any time.
func insist(t *testing.T, c apitest.Client, route, body string) (a apitest.Answer) {
	t.Helper()
	apitest.Eventually(t, route+" is answered", func() bool {
		a = c.Do(route, body)
		return a.Status != http.StatusServiceUnavailable
	})
	return a
}
