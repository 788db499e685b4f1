package fleet

import (
	"slices"
	"strconv"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxKeyDepth is how deep a key may lie and still be given its own line.
const maxKeyDepth = 12

// lines maps each key to the line on which it is first written.
type lines map[string]int

func (l lines) of(key Key) int {
	for key = key[:min(len(key), maxKeyDepth)]; len(key) > 0; key = key[:len(key)-1] {
		if line, written := l[key.String()]; written {
			return line
		}
	}
	return 0
}

func (l lines) has(key Key) bool { return l[key.String()] > 0 }

// locator finds the lines of a well-formed document.
type locator struct {
	found    lines
	newlines []int          // their offsets
	lengths  map[string]int // of each array of tables so far
}

func locate(text []byte) lines {
	l := locator{found: lines{}, lengths: map[string]int{}}
	for offset, c := range text {
		if c == '\n' {
			l.newlines = append(l.newlines, offset)
		}
	}
	var parser unstable.Parser
	var table Key
	for parser.Reset(text); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			l.value(l.key(table, node), node.Value())
		} else {
			table = l.key(nil, node)
		}
	}
	return l.found
}

// key notes each step of a dotted key or a heading, and returns the whole.
func (l *locator) key(key Key, node *unstable.Node) Key {
	for parts := node.Key(); parts.Next() && len(key) <= maxKeyDepth; {
		key = key.With(string(parts.Node().Data))
		l.note(key, parts.Node())
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			l.lengths[key.String()]++
		}
		if length := l.lengths[key.String()]; length > 0 {
			key = key.With(strconv.Itoa(length - 1))
			l.note(key, parts.Node())
		}
	}
	return key
}

func (l *locator) value(key Key, node *unstable.Node) {
	for i, children := 0, node.Children(); children.Next() && len(key) <= maxKeyDepth; i++ {
		if child := children.Node(); node.Kind == unstable.InlineTable {
			l.value(l.key(key, child), child.Value())
		} else {
			item := key.With(strconv.Itoa(i))
			l.note(item, child)
			l.value(item, child)
		}
	}
}

func (l *locator) note(key Key, node *unstable.Node) {
	if node.Raw.Length > 0 && !l.found.has(key) {
		before, _ := slices.BinarySearch(l.newlines, int(node.Raw.Offset))
		l.found[key.String()] = before + 1
	}
}
