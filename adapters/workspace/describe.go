package workspace

import (
	"fmt"
	"slices"
	"strings"
)

const maxNewsText = 2000 // bytes of a file that one event quotes

// fileChange is a file that differs from how it was last reported. A content with no
// version is a file that is not there.
type fileChange struct {
	name    string
	was, is content
}

// describe returns the text of an event for each change, or of one for a burst.
func describe(f folder, changes []fileChange) []string {
	var texts []string
	changes, moved := pairMoves(changes)
	for _, c := range changes {
		text := c.headline(moved[c.name])
		if len(changes) <= maxBurst && moved[c.name] == "" {
			text += c.quote(f)
		}
		texts = append(texts, text)
	}
	if len(texts) <= maxBurst {
		return texts
	}
	return []string{fmt.Sprintf("%d files changed together. The first %d:\n%s", len(texts), maxBurst, strings.Join(texts[:maxBurst], "\n"))}
}

// pairMoves takes out each removed file whose bytes a new one has, and returns the
// old names by the new.
func pairMoves(changes []fileChange) ([]fileChange, map[string]string) {
	gone, moved, paired := map[string]string{}, map[string]string{}, map[string]bool{}
	for _, c := range changes {
		if c.is.Version == "" {
			gone[c.was.Version] = c.name
		}
	}
	for _, c := range changes {
		if old, ok := gone[c.is.Version]; ok && c.was.Version == "" && !paired[old] {
			moved[c.name], paired[old] = old, true
		}
	}
	return slices.DeleteFunc(changes, func(c fileChange) bool { return paired[c.name] }), moved
}

func (c fileChange) headline(movedFrom string) string {
	switch {
	case movedFrom != "":
		return fmt.Sprintf("Moved: %s to %s", shown(movedFrom), shown(c.name))
	case c.was.Version == "":
		return "New file: " + shown(c.name)
	case c.is.Version == "":
		return "Removed: " + shown(c.name)
	}
	return "Changed: " + shown(c.name)
}

// quote returns the passages that the file did not have before.
func (c fileChange) quote(f folder) string {
	n, err := f.load(c.name)
	if err != nil || c.is.Version == "" {
		return ""
	}
	before := map[uint32]bool{}
	for _, sum := range c.was.Passages {
		before[sum] = true
	}
	var out strings.Builder
	for _, p := range passagesOf(c.name, n.text) {
		if before[p.checksum()] {
			continue
		}
		if out.Len() > 0 && out.Len()+len(p.text) > maxNewsText {
			return out.String() + "\n\n(more is not shown)"
		}
		text := strings.TrimLeft(p.text, "\n")
		fmt.Fprintf(&out, "\n\n%s:%d\n%s", shown(c.name), p.line+len(p.text)-len(text), strings.TrimRight(text, "\n"))
	}
	return out.String()
}
