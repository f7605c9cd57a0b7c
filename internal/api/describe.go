package api

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"dibs/internal/view"
)

// describeWebhooks adds the requests that dibs makes.
func describeWebhooks(description *huma.OpenAPI) {
	schema := func(of reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{"application/json": {Schema: description.Components.Schemas.Schema(of, true, "")}}
	}
	post := func(id, summary string, body reflect.Type, responses map[string]*huma.Response) *huma.PathItem {
		operation := &huma.Operation{OperationID: id, Summary: summary, Responses: responses, RequestBody: &huma.RequestBody{Required: true, Content: schema(body)}}
		for _, header := range [][2]string{
			{"webhook-id", "The same at every attempt, with the same body. Drop one that you have handled."},
			{"webhook-timestamp", "The attempt's time, in Unix seconds."},
			{"webhook-signature", "As Standard Webhooks defines it."},
		} {
			operation.Parameters = append(operation.Parameters, &huma.Param{
				Name: header[0], Description: header[1], In: "header", Required: true, Schema: &huma.Schema{Type: huma.TypeString},
			})
		}
		responses["default"] = &huma.Response{Description: "It is tried again."}
		return &huma.PathItem{Post: operation}
	}
	description.Webhooks = map[string]*huma.PathItem{
		"backend": post("backend-call", "Tell a card's backend of an event, such as card.approved", reflect.TypeFor[view.Webhook[view.Call]](), map[string]*huma.Response{
			"200": {Description: "Done. The body, if any, is drawn on the card.", Content: schema(reflect.TypeFor[view.Result]())},
			"202": {Description: "Taken. The backend will call complete."},
			"422": {Description: `Refused, which fails the card with the body's "detail".`},
		}),
		"feed": post("feed-events", "Give a feed a batch of events, as feed.events", reflect.TypeFor[view.Webhook[view.Feed]](), map[string]*huma.Response{
			"2XX": {Description: "Taken."},
		}),
	}
}

// openLists keeps a generated client from refusing an answer with a value that
// a later release has added.
func openLists(description *huma.OpenAPI) {
	schemas := description.Components.Schemas.Map()
	for name, properties := range map[string][]string{
		"Event": {"type", "verdict"}, "Person": {"status", "answer"}, "Job": {"kind"}, "Wait": {"for"}, "Delivery": {"state"},
		"Explanation": {"cause"}, "Outdated": {"since"},
	} {
		for _, property := range properties {
			list := schemas[name].Properties[property]
			list.Extensions, list.Enum = map[string]any{"x-extensible-enum": list.Enum}, nil
			list.Description = strings.TrimSpace(list.Description + " Later releases may add values.")
		}
	}
}

// groupOperations tags each by the first part of its path.
func groupOperations(description *huma.OpenAPI) {
	groups := map[string]string{
		"cards": "Cards", "events": "Cards", "report": "Cards", "alerts": "Alerts", "directory": "People", "rotas": "Rotas", "calendar": "Rotas", "queue": "Queue",
	}
	used := map[string]bool{}
	for path, item := range description.Paths {
		tag := cmp.Or(groups[strings.Split(path, "/")[2]], "Cluster")
		for _, operation := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if operation != nil {
				operation.Tags, used[tag] = []string{tag}, true
			}
		}
	}
	for _, tag := range slices.Sorted(maps.Keys(used)) {
		description.Tags = append(description.Tags, &huma.Tag{Name: tag})
	}
}
