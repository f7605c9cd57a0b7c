package wecomsim

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"
)

// decodeJSON is json.Unmarshal without its forgiveness: no null, empty object,
// unknown member or member in the wrong letter case.
func decodeJSON[T any](data []byte, into *T) *refusal {
	if !utf8.Valid(data) {
		return malformed(40033, "the body is not UTF-8")
	}
	var tree any
	err := json.Unmarshal(data, &tree)
	if err == nil {
		err = checkJSON(tree, reflect.TypeFor[T](), "body")
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return malformed(40058, "Warning: wrong json format. %v", err)
	}
	return nil
}

// decodeRequest is decodeJSON for the app API, which also forbids \uXXXX.
func decodeRequest[T any](data []byte, into *T) *refusal {
	for i := 0; i+1 < len(data); i++ {
		if data[i] == '\\' {
			if i++; data[i] == 'u' {
				return malformed(40033, `invalid charset: \uXXXX escape at byte %d`, i-1)
			}
		}
	}
	return decodeJSON(data, into)
}

// checkJSON leaves mismatched types to json.Unmarshal.
func checkJSON(value any, shape reflect.Type, path string) error {
	switch value := value.(type) {
	case nil:
		return fmt.Errorf("%s is null", path)
	case []any:
		for _, item := range value {
			if err := checkJSON(item, shape, path); err != nil {
				return err
			}
		}
	case map[string]any:
		if len(value) == 0 {
			return fmt.Errorf("%s is an empty object", path)
		}
		for name, member := range value {
			field, ok := fieldByTag(shape, "json", name)
			if !ok {
				return fmt.Errorf("%s has no member %q", path, name)
			}
			if err := checkJSON(member, field, path+"."+name); err != nil {
				return err
			}
		}
	}
	return nil
}

// decodeXML is xml.Unmarshal for a document whose root is <xml>, with no
// unknown, doubled or hollow element.
func decodeXML[T any](data []byte, into *T) error {
	decoder := xml.NewDecoder(bytes.NewReader(data))
	roots := 0
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && roots == 1 {
			return xml.Unmarshal(data, into)
		}
		if err != nil {
			return fmt.Errorf("not one XML document: %w", err)
		}
		if start, ok := token.(xml.StartElement); ok {
			if roots++; start.Name.Local != "xml" {
				return fmt.Errorf("the root is <%s>, not <xml>", start.Name.Local)
			}
			if err := checkXML(decoder, reflect.TypeFor[T](), "xml"); err != nil {
				return err
			}
		}
	}
}

// checkXML reads to the end of the element that the decoder has just opened.
func checkXML(decoder *xml.Decoder, shape reflect.Type, path string) error {
	seen := map[string]bool{}
	for {
		token, err := decoder.Token()
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		switch token := token.(type) {
		case xml.EndElement:
			if len(seen) == 0 && element(shape).Kind() == reflect.Struct {
				return fmt.Errorf("%s is empty", path)
			}
			return nil
		case xml.StartElement:
			name := token.Name.Local
			field, ok := fieldByTag(shape, "xml", name)
			if !ok {
				return fmt.Errorf("%s has no element <%s>", path, name)
			}
			if seen[name] && field.Kind() != reflect.Slice {
				return fmt.Errorf("%s has <%s> twice", path, name)
			}
			seen[name] = true
			if err := checkXML(decoder, field, path+">"+name); err != nil {
				return err
			}
		}
	}
}

func element(shape reflect.Type) reflect.Type {
	for shape.Kind() == reflect.Pointer || shape.Kind() == reflect.Slice {
		shape = shape.Elem()
	}
	return shape
}

func fieldByTag(shape reflect.Type, format, name string) (reflect.Type, bool) {
	if shape = element(shape); shape.Kind() == reflect.Struct {
		for field := range shape.Fields() {
			if tag, _, _ := strings.Cut(field.Tag.Get(format), ","); tag == name {
				return field.Type, true
			}
		}
	}
	return nil, false
}

// mustJSON encodes one of this package's own types, which cannot fail.
func mustJSON(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSpace(out.Bytes())
}
