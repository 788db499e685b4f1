package workspace

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// Sizes in bytes. A change to these, or to how text is divided, needs a new indexFile.
const (
	enoughPassage = 700  // past this, a passage ends with its paragraph
	maxPassage    = 1500 // and past this, with its line
	maxHeading    = 120
)

// passage is the unit of search: a section, or a part of a long one.
type passage struct {
	line     int // of the start of text
	text     string
	headings []heading // that it is under, outermost first
	// skip is the number of lines at the start of text that are the heading itself.
	skip int
}

type heading struct {
	level int
	title string
}

func (p passage) title() string {
	if len(p.headings) == 0 {
		return ""
	}
	return p.headings[len(p.headings)-1].title
}

// passagesOf divides a file's text. Only prose has headings: elsewhere "#" starts a comment.
func passagesOf(name, text string) []passage {
	s := splitter{text: text, open: passage{line: 1}, line: 1}
	prose := slices.Contains([]string{"", ".md", ".markdown", ".mdx", ".txt", ".rst"}, strings.ToLower(path.Ext(name)))
	body, afterBlank := frontMatter(text), true
	var code fence
	for s.at < len(text) {
		line, rest, _ := strings.Cut(text[s.at:], "\n")
		if prose && s.at >= body && !code.covers(line) {
			if h, lines := headingAt(line, rest, afterBlank); lines > 0 {
				s.startSection(h, lines)
				afterBlank = true
				continue
			}
		}
		afterBlank = isBlank(line)
		s.take(line)
	}
	s.cut()
	return s.passages
}

// splitter collects passages while passagesOf walks the lines.
type splitter struct {
	text     string
	passages []passage
	open     passage
	from     int  // the offset of the open passage
	hasBody  bool // it has more than its heading
	at, line int  // the next byte, and its line
}

// cut ends the open passage and starts another under the same headings.
func (s *splitter) cut() {
	if s.open.text = s.text[s.from:s.at]; !isBlank(s.open.text) {
		s.passages = append(s.passages, s.open)
	}
	s.open, s.from, s.hasBody = passage{line: s.line, headings: s.open.headings}, s.at, false
}

func (s *splitter) pass(line string) {
	s.at = min(s.at+len(line)+1, len(s.text))
	s.line++
}

func (s *splitter) startSection(h heading, lines int) {
	above := s.open.headings
	if !s.hasBody && s.open.skip > 0 && above[len(above)-1].level < h.level {
		s.from = s.at // a heading with nothing but subsections is found through them
	}
	s.cut()
	for len(above) > 0 && above[len(above)-1].level >= h.level {
		above = above[:len(above)-1]
	}
	s.open.headings, s.open.skip = append(slices.Clip(above), h), lines
	for range lines {
		line, _, _ := strings.Cut(s.text[s.at:], "\n")
		s.pass(line)
	}
}

func (s *splitter) take(line string) {
	size := s.at - s.from
	if s.hasBody && (size+len(line) > maxPassage || size > enoughPassage && isBlank(line)) {
		s.cut()
	}
	for len(line) > maxPassage {
		part := clip(line, maxPassage)
		s.at, line = s.at+len(part), line[len(part):]
		s.cut()
	}
	s.hasBody = s.hasBody || !isBlank(line)
	s.pass(line)
}

// headingAt returns the heading that starts at line and how many lines it takes, or none.
func headingAt(line, rest string, afterBlank bool) (heading, int) {
	text := strings.TrimLeft(line, " ")
	if len(line)-len(text) > 3 || len(line) > maxPassage || isBlank(text) {
		return heading{}, 0
	}
	title := strings.TrimLeft(text, "#")
	if level := len(text) - len(title); level >= 1 && level <= 6 && (title == "" || title[0] == ' ' || title[0] == '\t') {
		title = strings.TrimRight(title, " \t")
		if bare := strings.TrimRight(title, "#"); strings.HasSuffix(bare, " ") {
			title = bare
		}
		return newHeading(level, title), 1
	}
	if !afterBlank || rest == "" || rest[0] != '=' && rest[0] != '-' || strings.ContainsAny(text[:1], "-*+>|") {
		return heading{}, 0
	}
	under, _, _ := strings.Cut(rest, "\n")
	if under = strings.TrimRight(under, " \t"); len(under) < 2 || strings.Trim(under, under[:1]) != "" {
		return heading{}, 0
	}
	return newHeading(1+strings.IndexByte("=-", under[0]), text), 2
}

func newHeading(level int, title string) heading {
	return heading{level, clip(strings.Join(strings.Fields(title), " "), maxHeading)}
}

// fence is the marker that opened the code block in hand, if there is one.
type fence string

// covers takes the next line, and reports whether it is part of a code block.
func (f *fence) covers(line string) bool {
	line = strings.TrimSpace(line)
	switch {
	case *f != "":
		if strings.HasPrefix(line, string(*f)) && strings.Trim(line, line[:1]) == "" {
			*f = ""
		}
		return true
	case strings.HasPrefix(line, "```"), strings.HasPrefix(line, "~~~"):
		if info := strings.TrimLeft(line, line[:1]); !strings.Contains(info, "`") {
			*f = fence(line[:len(line)-len(info)])
		}
	}
	return *f != ""
}

// frontMatter returns the length of the YAML block that starts text, or zero.
func frontMatter(text string) int {
	const rule = "\n---\n"
	if !strings.HasPrefix(text, rule[1:]) {
		return 0
	}
	if end := strings.Index(text, rule); end >= 0 {
		return end + len(rule)
	}
	return 0
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// clip returns at most limit bytes of text, and ends between words if it can.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if space := strings.LastIndexByte(text[:limit], ' '); space > limit/2 {
		return text[:space+1]
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
