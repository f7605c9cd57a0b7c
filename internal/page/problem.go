package page

import (
	"errors"
	"maps"
	"net/http"
	"slices"

	"dibs/internal/face"
)

type words struct{ chinese, english string }

func (w words) in(language face.Language) string {
	if language == face.English {
		return w.english
	}
	return w.chinese
}

// problem is an error that a visitor reads.
type problem struct {
	status      int
	title, cure words
	// onward is where to try again, if not at the same address.
	onward string
}

func (p problem) Error() string { return p.title.english }

func (p problem) leadingTo(address string) problem {
	p.onward = address
	return p
}

var (
	notYet = problem{status: http.StatusConflict, title: words{"个人页面尚未启用", "This page is not on yet"},
		cure: words{"请管理员在所有节点升级后运行 dibs member raise-format。", "Once every node is upgraded, an admin must run dibs member raise-format."}}
	notMember = problem{status: http.StatusForbidden, title: words{"你不是本应用的成员", "Not a member"},
		cure: words{"只有应用可见范围内的在职成员可以打开。如有需要，请联系管理员。", "Only present members within this app's range can open it. Ask an admin if you should be one."}}
	signInFailed = problem{status: http.StatusForbidden, title: words{"登录没有完成", "You are not signed in"},
		cure: words{"登录链接已失效。请重试，并确认浏览器允许 Cookie。", "The link has been used, or is too old. Try again, in a browser that allows cookies."}}
	signedOut = problem{status: http.StatusForbidden, title: words{"登录已过期", "Your session has ended"},
		cure: words{"本次操作没有提交。请重新打开后再试。", "Nothing was sent. Open the page again."}}
	noSuchPage = problem{status: http.StatusNotFound, title: words{"找不到这张卡片", "No such card"},
		cure: words{"它没有发给你，或者已被清理。", "It was not sent to you, or is no longer kept."}}
	staleForm = problem{status: http.StatusForbidden, title: words{"页面已过期", "That page is out of date"}, cure: signedOut.cure}
	badForm   = problem{status: http.StatusBadRequest, title: words{"提交的内容不完整", "The form did not arrive whole"}, cure: signedOut.cure}
	tooLarge  = problem{status: http.StatusRequestEntityTooLarge, title: longComment.title, cure: longComment.cure}

	longComment = problem{status: http.StatusUnprocessableEntity, title: words{"备注太长", "The comment is too long"},
		cure: words{"本次操作没有提交。请缩短到 1000 字以内。", "Nothing was sent. Keep it within 1,000 characters."}}
	tooFast = problem{status: http.StatusTooManyRequests, title: words{"操作太频繁", "Too much at once"}, cure: tooBusy.cure}
	tooBusy = problem{status: http.StatusServiceUnavailable, title: words{"现在访问的人太多", "The page is busy"},
		cure: words{"请过几秒再试。", "Try again in a few seconds."}}
	unavailable = problem{status: http.StatusServiceUnavailable, title: words{"服务暂时不可用", "The service is not available"},
		cure: words{"请稍后再试。如果一直这样，请联系管理员。", "Try again soon. If it goes on, tell an admin."}}
	undecided = problem{status: http.StatusServiceUnavailable, title: words{"还不知道是否成功", "The result is not known yet"},
		cure: words{"请再提交一次，不会重复计入。", "Send it again. It will count only once."}}
)

// problemOf keeps any other error, which may name inner addresses, for the log.
func (v *visit) problemOf(err error, otherwise problem) problem {
	if p, worded := errors.AsType[problem](err); worded {
		return p
	}
	if v.warnings.Allow() {
		v.Logger.Warn("the personal page could not serve a visitor", "app", v.channel.Name(), "error", err)
	}
	return otherwise
}

type problemPage struct {
	Title, Cure string
	// Onward is where to try again, unless that is of no use.
	Onward string
	// Resend holds a form that may be sent again as it was, less its Comment.
	Resend  []offer
	Comment string
}

func (v *visit) fail(err error) {
	p := v.problemOf(err, unavailable)
	page := problemPage{Title: p.title.in(v.painter.Language), Cure: p.cure.in(v.painter.Language), Onward: p.onward}
	passing := p.status == http.StatusTooManyRequests || p.status == http.StatusServiceUnavailable
	switch {
	case p.title == notMember.title, p == notYet:
		page.Onward = ""
	case v.posted != nil && (passing || p == longComment):
		page.Onward, page.Comment = v.r.URL.Path, v.comment()
		for _, name := range slices.Sorted(maps.Keys(v.r.PostForm)) {
			for _, value := range v.r.PostForm[name] {
				if name != "comment" {
					page.Resend = append(page.Resend, offer{name, value})
				}
			}
		}
	case p.onward != "":
	case p == noSuchPage, v.r.URL.Path == v.base+coverPath:
		page.Onward = v.base
	default:
		page.Onward = v.r.URL.EscapedPath()
	}
	if passing {
		v.w.Header().Set("Retry-After", "3")
	}
	v.render(p.status, "problem", page)
}
