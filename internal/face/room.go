package face

import (
	"strings"
	"unicode/utf8"
)

// Room is how many characters WeCom gives the parts that tell a card's state.
type Room struct {
	State   int // above the title
	Summary int // under it
	Text    int // in the text, or in a quoted block
}

// RoomIn returns the room on a group chat's card, or else on an app's.
func RoomIn(chat bool) Room {
	if chat {
		return Room{State: 13, Summary: 30, Text: 112}
	}
	return Room{State: 20, Summary: 44, Text: 160}
}

func (d drawing) room() Room { return RoomIn(d.Spec.InChat()) }

// spill moves the phrases that do not fit under the title to the head of the
// text. Cutting them would lose a winner's name or a deadline.
func (d drawing) spill(f Face) Face {
	if d.asWritten() || f.Type != Buttons && f.Type != TextNotice {
		return f
	}
	phrases := strings.Split(f.Heading.Text, separator)
	kept := len(phrases)
	for utf8.RuneCountInString(f.Heading.Text) > d.room().Summary {
		kept--
		f.Heading.Text = strings.Join(phrases[:kept], separator)
	}
	f.Text = join("\n", strings.Join(phrases[kept:], separator), f.Text)
	return f
}
