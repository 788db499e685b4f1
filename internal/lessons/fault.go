package lessons

import "fmt"

// The rules of a Fault that do not come from the forbidden list.
const (
	ruleDamaged    = "damaged"
	ruleEncoding   = "not-utf-8"
	ruleNewer      = "newer-version"
	ruleTooLarge   = "too-large"
	ruleUnreadable = "unreadable"
	ruleFragment   = "half-written"
)

// Fault is what is wrong with a file. It holds none of the file's text. As an error it
// means that the file is refused: the runtime reports it, and tries the same work
// again once the file has been put right.
type Fault struct {
	File string
	Line int    // from 1; 0 for the whole file
	Rule string // of the forbidden list, or a kind of damage
	// Fragment marks a half-written last line. The rest of that file is in use.
	Fragment bool
}

// Error gives the file, the line, the rule and the remedy.
func (f Fault) Error() string {
	place := f.File
	if f.Line > 0 {
		place = fmt.Sprintf("%s line %d", f.File, f.Line)
	}
	if f.Fragment {
		return place + " is half-written and is left out; finish it, or the next change moves it to a file of its own"
	}
	return fmt.Sprintf("%s: %s, so the file is not used; %s", place, f.Rule, f.remedy())
}

func (f Fault) remedy() string {
	switch f.Rule {
	case ruleDamaged:
		if f.Line > 0 {
			return `make that line one JSON object, such as {"text": "..."}, or remove it`
		}
		return "restore it from a backup, or move it away"
	case ruleEncoding:
		return "save it as UTF-8"
	case ruleNewer:
		return "run the release that wrote it"
	case ruleTooLarge:
		return "shorten it"
	case ruleUnreadable:
		return "make it an ordinary file that the agent's user can read"
	}
	return "reword or remove the forbidden text"
}
