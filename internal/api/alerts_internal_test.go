package api

import (
	"context"
	"reflect"
	"testing"
)

func TestAlert_KeepsTheFingerprintOfTheFirstRelease(t *testing.T) {
	ctx := context.WithValue(t.Context(), callerKey{}, caller{credential: &credential{name: "alertmanager"}})
	in := alertInput{Name: "prod-1", Keyed: Keyed{Key: "k"}}
	for _, body := range []string{"{}", "{ }", `{"磁盘": "<满>"}`} {
		got, _ := in.once(ctx, []byte(body))
		if want, _ := in.onceIfKeyed(ctx, "alert", in.Name, []byte(body)); !reflect.DeepEqual(got, want) || len(got.Fingerprint) == 0 {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}
