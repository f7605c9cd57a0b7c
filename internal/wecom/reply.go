package wecom

import (
	"strconv"
	"strings"
	"time"

	"dibs/internal/face"
)

// Reply returns the sealed answer to user's press, which redraws that user's
// copy of the card as f.
func (c *Cipher) Reply(user string, f face.Face, now time.Time) []byte {
	return c.Seal(replyXML(c.corpID, user, f, now), now)
}

func replyXML(corpID, user string, f face.Face, now time.Time) []byte {
	f = appLengths().fit(f)
	w := xmlWriter{make([]byte, 0, 1280)}
	w.open("xml")
	w.text("ToUserName", user)
	w.text("FromUserName", corpID)
	w.literal("CreateTime", strconv.FormatInt(now.Unix(), 10))
	if f.ButtonOnly() {
		w.text("MsgType", "update_button")
		w.group("Button", func() { w.text("ReplaceName", f.ReplaceText) })
	} else {
		w.text("MsgType", "update_template_card")
		w.group("TemplateCard", func() {
			w.text("CardType", string(f.Type))
			w.content(&f)
			w.controls(&f)
		})
	}
	w.close("xml")
	return w.buf
}

// content writes what is read. Lists are repeated siblings with no wrapper, and
// the two spellings of the app id are WeCom's.
func (w *xmlWriter) content(f *face.Face) {
	w.group("Source", func() {
		w.text("IconUrl", f.Source.IconURL)
		w.text("Desc", f.Source.Text)
		w.number("DescColor", int(f.Source.Colour))
	})
	w.group("MainTitle", func() { w.heading(f.Heading) })
	w.text("SubTitleText", f.Text)
	w.group("EmphasisContent", func() { w.heading(f.Emphasis) })
	w.group("QuoteArea", func() {
		w.target(f.Quote.Target, "Appid")
		w.text("Title", f.Quote.Title)
		w.text("QuoteText", f.Quote.Text)
	})
	w.group("CardImage", func() {
		w.text("Url", f.Image.URL)
		if f.Image.AspectRatio != 0 {
			w.literal("AspectRatio", strconv.FormatFloat(f.Image.AspectRatio, 'f', -1, 64))
		}
	})
	w.group("ImageTextArea", func() {
		w.target(f.ImageText.Target, "Appid")
		w.heading(f.ImageText.Heading)
		w.text("ImageUrl", f.ImageText.ImageURL)
	})
	for _, p := range f.Paragraphs {
		w.group("VerticalContentList", func() { w.heading(p) })
	}
	for _, r := range f.Rows {
		w.group("HorizontalContentList", func() {
			w.number("Type", r.Type)
			w.text("KeyName", r.Name)
			w.text("Value", r.Value)
			w.text("Url", r.URL)
			w.text("MediaId", r.MediaID)
			w.text("UserId", r.UserID)
		})
	}
	for _, j := range f.Jumps {
		w.group("JumpList", func() {
			w.text("Title", j.Title)
			w.target(j.Target, "AppId")
		})
	}
	w.group("CardAction", func() { w.target(f.Action, "AppId") })
}

// controls writes what is pressed.
func (w *xmlWriter) controls(f *face.Face) {
	w.group("ActionMenu", func() {
		w.text("Desc", f.Menu.Text)
		for _, item := range f.Menu.Items {
			w.item("ActionList", item)
		}
	})
	w.selector("ButtonSelection", f.Selection)
	for _, b := range f.Buttons {
		// A reply has no way to spell a link button.
		if b.Type == face.OpensURL {
			continue
		}
		w.group("ButtonList", func() {
			w.text("Text", b.Text)
			w.number("Style", int(b.Style))
			w.text("Key", b.Key)
		})
	}
	if box := f.Checkbox; box.Key != "" {
		w.group("CheckBox", func() {
			w.text("QuestionKey", box.Key)
			for _, c := range box.Choices {
				w.group("OptionList", func() {
					w.text("Id", c.ID)
					w.text("Text", c.Text)
					w.literal("IsChecked", strconv.FormatBool(c.Checked))
				})
			}
			w.literal("Disable", strconv.FormatBool(box.Disabled))
			w.literal("Mode", strconv.Itoa(box.Mode))
		})
	}
	for _, s := range f.Selectors {
		w.selector("SelectList", s)
	}
	w.item("SubmitButton", f.Submit)
	w.text("ReplaceText", f.ReplaceText)
}

func (w *xmlWriter) heading(h face.Heading) {
	w.text("Title", h.Title)
	w.text("Desc", h.Text)
}

func (w *xmlWriter) target(t face.Target, appIDTag string) {
	w.number("Type", t.Type)
	w.text("Url", t.URL)
	w.text(appIDTag, t.AppID)
	w.text("PagePath", t.PagePath)
}

func (w *xmlWriter) item(tag string, item face.Item) {
	w.group(tag, func() {
		w.text("Text", item.Text)
		w.text("Key", item.Key)
	})
}

func (w *xmlWriter) selector(tag string, s face.Selector) {
	if s.Key == "" {
		return
	}
	w.group(tag, func() {
		w.text("QuestionKey", s.Key)
		w.text("Title", s.Title)
		w.text("SelectedId", s.Selected)
		w.literal("Disable", strconv.FormatBool(s.Disabled))
		for _, o := range s.Options {
			w.group("OptionList", func() {
				w.text("Id", o.ID)
				w.text("Text", o.Text)
			})
		}
	})
}

// xmlWriter writes XML the way WeCom's examples do: every string as CDATA, and
// no empty element. encoding/xml can do either but not both, short of a second
// set of types with a wrapper around each string.
type xmlWriter struct{ buf []byte }

func (w *xmlWriter) write(parts ...string) {
	for _, part := range parts {
		w.buf = append(w.buf, part...)
	}
}

func (w *xmlWriter) open(tag string)  { w.write("<", tag, ">") }
func (w *xmlWriter) close(tag string) { w.write("</", tag, ">") }

// group writes an element around what children writes, if that is anything.
func (w *xmlWriter) group(tag string, children func()) {
	before := len(w.buf)
	w.open(tag)
	inside := len(w.buf)
	children()
	if len(w.buf) == inside {
		w.buf = w.buf[:before]
		return
	}
	w.close(tag)
}

func (w *xmlWriter) text(tag, s string) {
	if s != "" {
		w.write("<", tag, "><![CDATA[", strings.ReplaceAll(clean(s), "]]>", "]]]]><![CDATA[>"), "]]></", tag, ">")
	}
}

func (w *xmlWriter) number(tag string, n int) {
	if n != 0 {
		w.literal(tag, strconv.Itoa(n))
	}
}

func (w *xmlWriter) literal(tag, s string) { w.write("<", tag, ">", s, "</", tag, ">") }
