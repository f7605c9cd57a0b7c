package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"dibs/internal/view"
)

const introduction = `Buttons in WeCom whose result can be trusted.

Any node takes any request, and reads are linearizable. Bodies are JSON in UTF-8, of at most 2 MiB; unknown fields and query parameters are refused. Errors are application/problem+json. A 503 carries Retry-After, and means that a change may or may not have been made: repeat the request with the same Idempotency-Key.`

func newAPI(mux *http.ServeMux) huma.API {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[view.Need](), reflect.TypeFor[needSchema]())
	schemas.RegisterTypeAlias(reflect.TypeFor[view.Option](), reflect.TypeFor[optionSchema]())
	schemas.RegisterTypeAlias(reflect.TypeFor[view.Days](), reflect.TypeFor[daysSchema]())
	format := huma.Format{Marshal: encodeJSON, Unmarshal: decodeJSON}
	return humago.New(mux, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "dibs", Version: "1", Description: introduction},
			Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
				"bearer": {Type: "http", Scheme: "bearer"},
				"basic":  {Type: "http", Scheme: "basic", Description: "Any user name, and the token as the password."},
			}},
		},
		Formats:                      map[string]huma.Format{"application/json": format, "json": format},
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
		Transformers:                 []huma.Transformer{explain},
	})
}

func encodeJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

// decodeJSON refuses other encodings, whose Chinese would be drawn as rubbish.
func decodeJSON(data []byte, v any) error {
	if !utf8.Valid(data) {
		return errors.New("the body is not UTF-8; save or encode it as UTF-8")
	}
	if err := checkSize(data, requestSize); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), ": "))
	}
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), v)
	// The schema takes 2.0 and 1e30 for integers, and the decoder does not.
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: cannot be the JSON %s", mismatch.Field, mismatch.Value)
	}
	return err
}

// serveDescription must follow the last route.
func (s *Server) serveDescription() error {
	describeWebhooks(s.api.OpenAPI())
	for _, schema := range s.api.OpenAPI().Components.Schemas.Map() {
		for name, property := range schema.Properties {
			// huma takes every list for nullable, and ours that are always there are not.
			property.Nullable = property.Nullable && !slices.Contains(schema.Required, name)
		}
	}
	openLists(s.api.OpenAPI())
	groupOperations(s.api.OpenAPI())
	description, err := json.MarshalIndent(s.api.OpenAPI(), "", "  ")
	s.serveFile("/openapi.json", "openapi.json", append(description, '\n'))
	return err
}

// either describes a value with two forms, but leaves checking it to its type,
// whose error is clearer than "matched none".
func either(a, b *huma.Schema) *huma.Schema {
	return &huma.Schema{Extensions: map[string]any{"oneOf": []*huma.Schema{a, b}}}
}

type needSchema struct{}

func (needSchema) Schema(huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeInteger, Minimum: new(1.0)}, &huma.Schema{Type: huma.TypeString, Enum: []any{"all"}})
}

type optionSchema struct{}

func (optionSchema) Schema(huma.Registry) *huma.Schema {
	text := &huma.Schema{Type: huma.TypeString}
	return either(text, &huma.Schema{
		Type: huma.TypeObject, Description: "The id is the text, unless given.",
		Properties: map[string]*huma.Schema{"id": text, "text": text}, Required: []string{"text"}, AdditionalProperties: false,
	})
}

type daysSchema struct{}

func (daysSchema) Schema(huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeString, Enum: []any{"all", "workdays", "restdays"}},
		&huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString, Enum: []any{"mon", "tue", "wed", "thu", "fri", "sat", "sun"}}})
}
