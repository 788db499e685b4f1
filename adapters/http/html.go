package http

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var (
	unread = []atom.Atom{
		atom.Head, atom.Title, atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Nav, atom.Svg, atom.Iframe,
		atom.Select, atom.Button,
	}
	headings   = []atom.Atom{atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6}
	paragraphs = []atom.Atom{atom.P, atom.Pre, atom.Blockquote, atom.Table, atom.Ul, atom.Ol, atom.Dl, atom.Section, atom.Article}
	rows       = []atom.Atom{
		atom.Br, atom.Hr, atom.Div, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Header, atom.Footer, atom.Aside,
		atom.Figcaption, atom.Caption, atom.Summary, atom.Address,
	}
)

// readPage returns a page as one item, with a passage for each paragraph.
func readPage(text, source string) (document, error) {
	title, found, err := readHTML(text)
	if err != nil {
		return document{}, err
	}
	var page strings.Builder
	heading := line("title", title)
	for _, paragraph := range found {
		page.WriteString(line("source", source) + heading + paragraph + "\n\n")
		if heading = ""; page.Len() > maxResult {
			break
		}
	}
	if len(found) == 0 {
		page.WriteString(line("source", source) + heading + "(the page has no text without its scripts)")
	}
	return document{items: []item{{text: page.String()}}}, nil
}

// readHTML returns the title and the paragraphs that a reader would see. A heading
// stays with the paragraph after it.
func readHTML(text string) (title string, found []string, err error) {
	if strings.Count(text, "<") > maxParts {
		return "", nil, errTooManyParts
	}
	root, err := html.Parse(strings.NewReader(text))
	if err != nil {
		return "", nil, errors.New("the page is nested too deeply to read")
	}
	if node := findElement(root, atom.Title); node != nil && node.FirstChild != nil {
		title = strings.Join(strings.Fields(node.FirstChild.Data), " ")
	}
	if content := findElement(root, atom.Main); content != nil {
		root = content
	}
	var p prose
	p.walk(root, false)
	p.endParagraph()
	return title, p.done, nil
}

func findElement(root *html.Node, name atom.Atom) *html.Node {
	for node := range root.Descendants() {
		if node.DataAtom == name && node.Namespace == "" && !hidden(node) {
			return node
		}
	}
	return nil
}

func hidden(node *html.Node) bool {
	return slices.ContainsFunc(node.Attr, func(attr html.Attribute) bool {
		return attr.Key == "hidden" || attr.Key == "aria-hidden" && attr.Val == "true"
	})
}

// prose collects text into lines and paragraphs.
type prose struct {
	done    []string
	lines   []string
	titles  int // how many of the lines are headings
	current strings.Builder
}

func (p *prose) walk(node *html.Node, preformatted bool) {
	name := node.DataAtom
	switch {
	case node.Type == html.TextNode:
		p.write(node.Data, preformatted)
		return
	case slices.Contains(unread, name) || hidden(node):
		return
	}
	p.separate(name)
	if name == atom.Li {
		p.current.WriteString("- ")
	} else if (name == atom.Td || name == atom.Th) && strings.TrimSpace(p.current.String()) != "" {
		p.current.WriteString(" | ")
	}
	for child := range node.ChildNodes() {
		p.walk(child, preformatted || name == atom.Pre)
	}
	if slices.Contains(headings, name) {
		p.endLine()
		p.titles = len(p.lines)
	}
	p.separate(name)
}

func (p *prose) write(text string, preformatted bool) {
	for part := range strings.Lines(text) {
		p.current.WriteString(part)
		if preformatted && strings.HasSuffix(part, "\n") {
			p.endLine()
		}
	}
}

// separate ends whatever the start or the end of an element ends.
func (p *prose) separate(name atom.Atom) {
	switch {
	case slices.Contains(paragraphs, name) || slices.Contains(headings, name):
		if p.endLine(); len(p.lines) > p.titles {
			p.endParagraph()
		}
	case slices.Contains(rows, name):
		p.endLine()
	}
}

func (p *prose) endLine() {
	if text := strings.Join(strings.Fields(p.current.String()), " "); text != "" && text != "-" {
		p.lines = append(p.lines, text)
	}
	p.current.Reset()
}

func (p *prose) endParagraph() {
	if p.endLine(); len(p.lines) > 0 {
		p.done = append(p.done, strings.Join(p.lines, "\n"))
	}
	p.lines, p.titles = nil, 0
}
