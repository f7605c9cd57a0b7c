package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/http"

	"dibs/internal/face"
)

//go:embed templates
var templates embed.FS

//go:embed style.css
var style string

// look is the templates in one language, and the policy that lets only their style in.
type look struct {
	*template.Template
	policy string
}

func newLooks() map[face.Language]look {
	digest := sha256.Sum256([]byte(style))
	// It has no form-action, which would also stop the sign-in that may follow a form.
	policy := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
	looks := map[face.Language]look{}
	for _, language := range []face.Language{face.Chinese, face.English} {
		looks[language] = look{template.Must(template.New("").Funcs(template.FuncMap{
			"say":    func(chinese, english string) string { return words{chinese, english}.in(language) },
			"style":  func() template.CSS { return template.CSS(style) },
			"colour": func(c face.Colour) string { return [...]string{"grey", "black", "red", "green"}[c] },
			"button": func(s face.Style) string {
				return map[face.Style]string{face.Primary: "primary", face.Danger: "danger"}[s]
			},
		}).ParseFS(templates, "templates/*.html")), policy}
	}
	return looks
}

func (v *visit) look() look {
	return v.looks[face.Language(v.say(string(face.Chinese), string(face.English)))]
}

func (v *visit) setHeaders() {
	header := v.w.Header()
	header.Set("Content-Security-Policy", v.look().policy)
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "same-origin")
}

// frame is what every template gets.
type frame struct {
	Base string
	News news
	Page any
}

func (v *visit) render(status int, name string, page any) {
	var html bytes.Buffer
	if err := v.look().ExecuteTemplate(&html, name, frame{v.base, v.news(), page}); err != nil {
		v.Logger.Error("cannot draw the personal page", "template", name, "error", err)
		status = http.StatusInternalServerError
		html.Reset()
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.status = status
	v.w.WriteHeader(status)
	_, _ = v.w.Write(html.Bytes()) // A visitor who has left needs no answer.
}
