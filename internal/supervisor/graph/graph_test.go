package graph

import (
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/audit"
	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
	"github.com/bulkhead/bulkhead/internal/supervisor/flows"
)

const markup = "\"]\nclick a0 `x` %%{init}%% </text><script>alert(1)</script>&amp;"

func withPin(pin string) Graph {
	return Graph{Agents: []Node{{Name: "end", Run: pin, Pin: pin, PinKind: adapters.PinFolder}}}
}

// elements counts the elements of a well-formed document.
func elements(t *rapid.T, g Graph) (count int) {
	var svg strings.Builder
	if err := g.SVG(&svg); err != nil {
		t.Fatal(err)
	}
	for decoder := xml.NewDecoder(strings.NewReader(svg.String())); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return count
		} else if err != nil {
			t.Fatal(err)
		}
		if start, is := token.(xml.StartElement); is && start.Name.Local != "text" {
			count++
		}
	}
}

func TestAPinStaysText(t *testing.T) {
	syntax := func(mermaid string) string {
		return strings.Map(func(r rune) rune {
			if strings.ContainsRune("\n\"[]{}<>|`%*&:", r) {
				return r
			}
			return -1
		}, mermaid)
	}
	rapid.Check(t, func(t *rapid.T) {
		g, simple := withPin(rapid.OneOf(rapid.Just(markup), rapid.String()).Draw(t, "pin")), withPin("a")
		if syntax(g.Mermaid()) != syntax(simple.Mermaid()) {
			t.Fatalf("the pin changed the chart:\n%s", g.Mermaid())
		}
		if elements(t, g) != elements(t, simple) {
			t.Fatal("the pin changed the picture's elements")
		}
	})
}

func TestThePageShowsMarkupAsText(t *testing.T) {
	var page strings.Builder
	err := withPin(markup).HTML(&page, Review{Title: markup, Warnings: []fleet.Problem{{Text: markup}}, Audit: audit.Report{
		Answers:  []audit.Answer{{Evidence: []audit.Evidence{{Text: markup}}, Findings: []audit.Finding{{Text: markup, Fix: markup}}}},
		Standing: []audit.Standing{{Name: markup}},
	}})
	if err != nil || strings.Contains(page.String(), "<script") || strings.Count(page.String(), "&lt;script&gt;") < 8 {
		t.Errorf("%v\n%s", err, page.String())
	}
}

func TestNoTwoWiresShareALine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var g Graph
		n := rapid.IntRange(2, 8).Draw(t, "agents")
		for from := range n {
			g.Agents = append(g.Agents, Node{Name: strconv.Itoa(from)})
			for _, step := range rapid.SliceOfN(rapid.IntRange(1, n-1), 0, 4).Draw(t, "edges") {
				g.Edges = append(g.Edges, flows.Edge{From: strconv.Itoa(from), To: strconv.Itoa((from + step) % n)})
			}
		}
		p, ends := g.layOut(), map[int]bool{}
		for i, w := range p.Wires {
			top, bottom := w.span()
			if ends[top] || ends[bottom] || w.X >= p.Width || bottom >= p.Height {
				t.Fatalf("%+v shares an end, or leaves the picture", w)
			}
			ends[top], ends[bottom] = true, true
			for _, other := range p.Wires[:i] {
				if otherTop, otherBottom := other.span(); other.X == w.X && top < otherBottom && otherTop < bottom {
					t.Fatalf("%+v runs over %+v", w, other)
				}
			}
		}
	})
}
