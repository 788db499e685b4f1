package graph

import (
	"embed"
	"html/template"
	"io"
	"strings"

	"github.com/bulkhead/bulkhead/internal/supervisor/audit"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

//go:embed picture.svg page.html
var files embed.FS

// Review is what the page says beside the picture.
type Review struct {
	Title              string
	Audit              audit.Report
	Refusals, Warnings []fleet.Problem
}

// SVG writes the picture alone.
func (g Graph) SVG(w io.Writer) error { return render(w, "picture.svg", g.layOut()) }

// HTML writes one self-contained page, with the picture and the review.
func (g Graph) HTML(w io.Writer, review Review) error {
	return render(w, "page.html", struct {
		Review
		Picture picture
	}{review, g.layOut()})
}

func render[Data any](w io.Writer, name string, data Data) error {
	templates, err := template.New("").Funcs(template.FuncMap{
		"plain":  plain,
		"names":  func(names []string) string { return strings.Join(names, ", ") },
		"add":    func(a, b int) int { return a + b },
		"centre": func(middle, height int) int { return middle - height/2 },
	}).ParseFS(files, "*")
	if err != nil {
		return err
	}
	return templates.ExecuteTemplate(w, name, data)
}
