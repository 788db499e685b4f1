package intake

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	table "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"github.com/bulkhead/bulkhead/internal/lessons"
)

// frontMatter matches the settings that note-taking programs put at the top of a file.
var frontMatter = regexp.MustCompile(`\A\s*(?:---|\+\+\+)[ \t]*\n[\w-]+ *[:=](?s:.*?)\n(?:---|\+\+\+|\.\.\.)[ \t]*(?:\n|\z)`)

// maxContext is the most bytes of a heading or a parent item put before a note.
const maxContext = 200

// parseMarkdown makes a note of each paragraph, list item and table row. A note is
// recalled alone, so it starts with its heading, and with its parent if it is a nested item.
func parseMarkdown(source []byte) []lessons.Note {
	if settings := frontMatter.Find(source); settings != nil {
		source = slices.Concat(bytes.Repeat([]byte("\n"), bytes.Count(settings, []byte("\n"))), source[len(settings):])
	}
	w := walker{lines: lineCounter{text: source}}
	w.blocks(goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source)), "")
	return w.notes
}

type walker struct {
	lines   lineCounter
	heading string
	notes   []lessons.Note
}

func (w *walker) blocks(parent ast.Node, context string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Heading:
			w.heading = w.prose(node)
		case *ast.Paragraph, *ast.TextBlock:
			w.add(node, context, w.prose(node))
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			w.code(node, context)
		case *ast.HTMLBlock:
			if node.HTMLBlockType != ast.HTMLBlockType2 { // a comment
				w.add(node, context, w.prose(node))
			}
		case *ast.List:
			if before := node.PreviousSibling(); isProse(before) &&
				(parent.Kind() == ast.KindListItem || strings.HasSuffix(w.prose(before), ":")) {
				w.blocks(node, w.prose(before))
			} else {
				w.blocks(node, context)
			}
		case *table.Table:
			w.table(node, context)
		default:
			w.blocks(node, context)
		}
	}
}

func isProse(node ast.Node) bool {
	return node != nil && (node.Kind() == ast.KindParagraph || node.Kind() == ast.KindTextBlock)
}

// prose returns a block as it was written, on one line.
func (w *walker) prose(node ast.Node) string {
	var words []string
	for _, line := range node.Lines().Sliced(0, node.Lines().Len()) {
		words = append(words, strings.Fields(string(line.Value(w.lines.text)))...)
	}
	return strings.Join(words, " ")
}

// code keeps a code block with the paragraph that introduces it.
func (w *walker) code(node ast.Node, context string) {
	code := strings.TrimRight(string(node.Lines().Value(w.lines.text)), " \n")
	if isProse(node.PreviousSibling()) && len(w.notes) > 0 {
		w.notes[len(w.notes)-1].Text += "\n" + code
	} else {
		w.add(node, context, code)
	}
}

func (w *walker) table(node *table.Table, context string) {
	header := node.FirstChild()
	for row := header.NextSibling(); row != nil; row = row.NextSibling() {
		var cells []string
		var first ast.Node
		for name, cell := header.FirstChild(), row.FirstChild(); name != nil && cell != nil; name, cell = name.NextSibling(), cell.NextSibling() {
			if value := w.prose(cell); value != "" {
				if cells = append(cells, strings.TrimPrefix(w.prose(name)+": "+value, ": ")); first == nil {
					first = cell
				}
			}
		}
		w.add(first, context, strings.Join(cells, "; "))
	}
}

func (w *walker) add(node ast.Node, context, body string) {
	if strings.TrimSpace(body) == "" {
		return
	}
	for _, before := range []string{context, w.heading} {
		if before != "" {
			body = strings.ToValidUTF8(strings.TrimSuffix(before[:min(len(before), maxContext)], ":"), "") + " — " + body
		}
	}
	w.notes = append(w.notes, lessons.Note{Line: w.lines.at(node.Lines().At(0).Start), Text: body})
}
