package wecom

import (
	"bytes"
	"encoding/json"

	"dibs/internal/face"
)

// cardJSON is a template_card on the wire.
type cardJSON struct {
	face.Face
	TaskID string `json:"task_id,omitempty"`
}

// newCard is a face as a message of its own, where WeCom knows neither greyed
// buttons nor locked questions.
func newCard(n lengths, taskID string, f face.Face) cardJSON {
	f = n.fit(f)
	f.ReplaceText = ""
	f.Selection.Disabled, f.Checkbox.Disabled = false, false
	for i := range f.Selectors {
		f.Selectors[i].Disabled = false
	}
	return cardJSON{f, taskID}
}

// encodeJSON leaves &, < and > as they are: WeCom refuses \uXXXX escapes.
func encodeJSON(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

// verdict is what WeCom says of a call.
type verdict struct {
	Code    int
	Message string
}

// verdictJSON is a verdict on the wire, where it may be missing.
type verdictJSON struct {
	Code    *int   `json:"errcode"`
	Message string `json:"errmsg"`
}

func (v verdictJSON) verdict() (_ verdict, given bool) {
	if v.Code == nil {
		return verdict{}, false
	}
	return verdict{*v.Code, v.Message}, true
}
