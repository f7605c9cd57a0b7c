// Package docs holds only the tests that keep the manual's pages in step.
package docs

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const readme = "../README.md"

// forDevelopers are the pages that have no Chinese twin.
var forDevelopers = []string{"architecture.md", "performance.md"}

var (
	code       = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	heading    = regexp.MustCompile(`(?m)^(#+) (.*)$`)
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	tableRow   = regexp.MustCompile(`(?m)^\|`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose is a page without its blocks of code.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return code.ReplaceAllString(strings.ReplaceAll(string(text), "\r\n", "\n"), "")
}

func pages(t *testing.T, pattern string) []string {
	t.Helper()
	found, err := filepath.Glob(pattern)
	if err != nil || len(found) == 0 {
		t.Fatalf("no page matches %s: %v", pattern, err)
	}
	for i := range found {
		found[i] = filepath.ToSlash(found[i])
	}
	return found
}

type target struct{ file, anchor string }

// targets are what a page links to inside the repository.
func targets(t *testing.T, page string) (all []target) {
	t.Helper()
	for _, found := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, page), ""), -1) {
		switch file, anchor, _ := strings.Cut(found[1], "#"); {
		case file == "":
			all = append(all, target{page, anchor})
		case !strings.Contains(file, "://"):
			all = append(all, target{strings.TrimPrefix(path.Join(path.Dir(page), file), "../docs/"), anchor})
		}
	}
	return all
}

func linksTo(t *testing.T, page, file string) bool {
	t.Helper()
	return slices.ContainsFunc(targets(t, page), func(to target) bool { return to.file == file })
}

// anchors are those that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (all []string) {
	t.Helper()
	for _, found := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		all = append(all, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(found[2]), ""), " ", "-"))
	}
	return all
}

// section is what a translation keeps of the text under one heading.
type section struct{ level, tableRows int }

func outline(t *testing.T, page string) (all []section) {
	t.Helper()
	text := prose(t, page)
	bodies := heading.Split(text, -1)[1:]
	for i, found := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, section{len(found[1]), len(tableRow.FindAllString(bodies[i], -1))})
	}
	return all
}

func TestManual_EachPageForUsersHasAChineseTwin(t *testing.T) {
	for _, page := range append(pages(t, "*.md"), readme) {
		if slices.Contains(forDevelopers, page) {
			continue
		}
		t.Run(path.Base(page), func(t *testing.T) {
			twin := "zh/" + path.Base(page)
			if english, chinese := outline(t, page), outline(t, twin); !slices.Equal(english, chinese) {
				t.Errorf("the sections differ, as {level, rows of tables}:\n%s: %v\n%s: %v", page, english, twin, chinese)
			}
			if !linksTo(t, page, twin) || !linksTo(t, twin, page) {
				t.Errorf("%s and %s must link to each other", page, twin)
			}
		})
	}
}

func TestManual_TheReadmesListEveryPage(t *testing.T) {
	for list, pattern := range map[string]string{readme: "*.md", "zh/README.md": "zh/*.md"} {
		for _, page := range pages(t, pattern) {
			if page != list && !linksTo(t, list, page) {
				t.Errorf("%s does not link to %s", list, page)
			}
		}
	}
}

func TestManual_LinksResolve(t *testing.T) {
	for _, page := range slices.Concat(pages(t, "*.md"), pages(t, "zh/*.md"), []string{readme}) {
		for _, to := range targets(t, page) {
			if _, err := os.Stat(to.file); err != nil {
				t.Errorf("%s links to %s: %v", page, to.file, err)
			} else if to.anchor != "" && !slices.Contains(anchors(t, to.file), to.anchor) {
				t.Errorf("%s links to %s#%s, which is no heading there", page, to.file, to.anchor)
			}
		}
	}
}
