package graph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/bulkhead/bulkhead/internal/supervisor/flows"
)

// The picture has a row for each agent: its pin, its card, and the ends of its
// edges. Each edge runs down a lane at the right, so no label can meet another.
// Lengths are in pixels, and the columns' places are in picture.svg.
const (
	firstRow   = 48
	rowGap     = 18
	lineHeight = 18
	portHeight = 24
	cardHead   = 52
	cardRight  = 600
	laneWidth  = 14
	letter     = 7 // the width of one at 12 px in the fixed-width font, rounded down
	pinCells   = 29
	cardCells  = 39
	maxLines   = 4
	legendRoom = 50
	leastWidth = 800
)

type picture struct {
	Width, Height int
	Rows          []row
	Wires         []wire
}

type row struct {
	Node
	Top, Height, Middle int
	Detail              string
	PinTitle            string
	PinHeight           int
	PinLines, Lines     []line
}

type line struct {
	Text, Class string
	Y           int // from the top of its box
}

type wire struct {
	Label, Title string
	Gate         flows.Gate
	FromY, ToY   int
	X            int
}

func (w wire) span() (top, bottom int) { return min(w.FromY, w.ToY), max(w.FromY, w.ToY) }

func (g Graph) layOut() picture {
	p := picture{Wires: make([]wire, len(g.Edges))}
	order, ends := map[string]int{}, map[string][]int{}
	for i, node := range g.Agents {
		order[node.Name] = i
	}
	longest := 0
	for i, edge := range g.Edges {
		p.Wires[i] = wire{Label: edgeLabel(edge), Title: flows.Path{edge}.String(), Gate: edge.Gate}
		ends[edge.From], ends[edge.To] = append(ends[edge.From], i), append(ends[edge.To], i)
		longest = max(longest, len(p.Wires[i].Label))
	}
	top := firstRow
	for _, node := range g.Agents {
		r := newRow(node, top, len(ends[node.Name]))
		slices.SortFunc(ends[node.Name], nesting(g.Edges, order, node.Name))
		for port, i := range ends[node.Name] {
			y := r.Middle + (2*port+1-len(ends[node.Name]))*portHeight/2
			if g.Edges[i].From == node.Name {
				p.Wires[i].FromY = y
			} else {
				p.Wires[i].ToY = y
			}
		}
		p.Rows, top = append(p.Rows, r), top+r.Height+rowGap
	}
	p.Width, p.Height = max(leastWidth, assignLanes(p.Wires, cardRight+(longest+6)*letter)+2*laneWidth), top+legendRoom
	return p
}

// nesting orders an agent's edges so that they lie inside one another, and seldom cross.
func nesting(edges []flows.Edge, order map[string]int, agent string) func(i, j int) int {
	distance := func(i int) int { return order[edges[i].From] + order[edges[i].To] - 2*order[agent] }
	return func(i, j int) int {
		a, b := distance(i), distance(j)
		switch {
		case a*b < 0:
			return cmp.Compare(a, b)
		case a != b:
			return cmp.Compare(b, a)
		default:
			return cmp.Compare(a*i, a*j)
		}
	}
}

// assignLanes gives each wire, shortest first, the nearest lane that is free along
// its whole length. It returns the place of the last lane.
func assignLanes(wires []wire, first int) int {
	slices.SortStableFunc(wires, func(a, b wire) int {
		aTop, aBottom := a.span()
		bTop, bBottom := b.span()
		return cmp.Compare(aBottom-aTop, bBottom-bTop)
	})
	var lanes [][]wire
	for i, w := range wires {
		top, bottom := w.span()
		lane := slices.IndexFunc(lanes, func(taken []wire) bool {
			return !slices.ContainsFunc(taken, func(other wire) bool {
				otherTop, otherBottom := other.span()
				return top <= otherBottom && otherTop <= bottom
			})
		})
		if lane < 0 {
			lane, lanes = len(lanes), append(lanes, nil)
		}
		lanes[lane], wires[i].X = append(lanes[lane], w), first+lane*laneWidth
	}
	return first + len(lanes)*laneWidth
}

func newRow(node Node, top, ports int) row {
	r := row{Node: node, Top: top, PinTitle: plain(node.Pin)}
	r.Detail = wrap(node.level()+" · "+plain(node.Run), cardCells, 1)[0]
	add := func(lines []line, from int, class string, texts ...string) []line {
		for _, text := range texts {
			lines = append(lines, line{text, class, from + len(lines)*lineHeight})
		}
		return lines
	}
	const firstLine = cardHead + 10
	if node.Host != "" {
		r.Lines = add(r.Lines, firstLine, "faint", "on "+node.Host)
	}
	if node.Model == "" {
		r.Lines = add(r.Lines, firstLine, "faint", "no model: a relay")
	}
	if names := node.powers(false); names != "" {
		r.Lines = add(r.Lines, firstLine, "", wrap("can: "+names, cardCells, maxLines)...)
	}
	if names := node.powers(true); names != "" {
		r.Lines = add(r.Lines, firstLine, "gated", wrap("with approval: "+names, cardCells, maxLines)...)
	}
	r.PinLines = add(nil, 22, "", wrap(r.PinTitle, pinCells, maxLines)...)
	if node.Outside {
		r.PinLines = add(r.PinLines, 22, "faint", "brings outside text")
	}
	r.PinHeight = len(r.PinLines)*lineHeight + 17
	r.Height = max(cardHead+len(r.Lines)*lineHeight+6, r.PinHeight, ports*portHeight+16)
	r.Middle = top + r.Height/2
	return r
}

// wrap breaks text, after a space or a slash where it can, into at most limit lines.
func wrap(text string, cells, limit int) []string {
	var lines []string
	for uniseg.StringWidth(text) > cells {
		end := 0
		for letters, used := uniseg.NewGraphemes(text), 0; letters.Next() && used+letters.Width() < cells; used += letters.Width() {
			_, end = letters.Positions()
		}
		if len(lines) == limit-1 {
			return append(lines, text[:end]+"…")
		}
		if gap := strings.LastIndexAny(text[:end], " /"); gap > end/3 {
			end = gap + 1
		}
		lines, text = append(lines, text[:end]), text[end:]
	}
	return append(lines, text)
}
