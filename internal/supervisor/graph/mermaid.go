package graph

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/supervisor/flows"
)

const mermaidStyles = `  classDef public fill:#fdf0d5,stroke:#9a6700,color:#1f2328
  classDef team fill:#ddf0ff,stroke:#0b62b8,color:#1f2328
  classDef private fill:#eee4fb,stroke:#7440c4,color:#1f2328
`

// Mermaid returns the graph as a Mermaid flowchart.
func (g Graph) Mermaid() string {
	shapes := map[adapters.PinKind]string{adapters.PinURL: `(["%s"])`, adapters.PinFolder: `[("%s")]`, adapters.PinTerminal: `[/"%s"/]`}
	arrows := map[flows.Gate]string{flows.Open: "-->", flows.OneOf: "-.->", flows.Approval: "==>"}
	var out strings.Builder
	out.WriteString("flowchart LR\n")
	// Nodes are numbered, since an agent may be called "end" or "graph".
	ids := map[string]int{}
	for i, node := range g.Agents {
		ids[node.Name] = i
		fmt.Fprintf(&out, "  a%d[\"%s<br>%s\"]:::%s\n", i, escape(node.title()), node.level(), node.Level)
		fmt.Fprintf(&out, "  p%d%s\n", i, fmt.Sprintf(shapes[node.PinKind], escape(node.Pin)))
		if unattended := node.powers(false); unattended != "" {
			fmt.Fprintf(&out, "  a%d ---|\"%s\"| p%[1]d\n", i, escape(unattended))
		} else {
			fmt.Fprintf(&out, "  a%d --- p%[1]d\n", i)
		}
		if gated := node.powers(true); gated != "" {
			fmt.Fprintf(&out, "  a%d ==>|\"%s (approval)\"| p%[1]d\n", i, escape(gated))
		}
	}
	for _, edge := range g.Edges {
		fmt.Fprintf(&out, "  a%d %s|\"%s\"| a%d\n", ids[edge.From], arrows[edge.Gate], escape(edgeLabel(edge)), ids[edge.To])
	}
	return out.String() + mermaidStyles
}

// escape writes as entity codes all that Mermaid could read as syntax, Markdown or HTML.
func escape(text string) string {
	var out strings.Builder
	runes := []rune(plain(text))
	inWord := func(i int) bool {
		return i >= 0 && i < len(runes) && unicode.In(runes[i], unicode.Letter, unicode.Digit)
	}
	for i, r := range runes {
		switch {
		case inWord(i), strings.ContainsRune(" ,/()", r), r == '.' && !strings.EqualFold(string(runes[max(0, i-3):i]), "www"):
			out.WriteRune(r)
		case (r == '_' || r == '-') && inWord(i-1) && inWord(i+1):
			out.WriteRune(r)
		default: // which includes the colon, or the dot after www, that would make a link of a URL
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}
