package plan

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

// The limits on what a binary says of itself.
const (
	maxOperations    = 256
	maxParams        = 100
	maxChatIDs       = 10_000
	maxChatIDChars   = 255
	maxNameBytes     = 64
	maxSettingErrors = 50
	maxProblemBytes  = 600
	maxKeyParts      = 10
)

var (
	operationName = regexp.MustCompile(`^[a-z0-9_]{1,64}$`)
	serviceName   = regexp.MustCompile(`^[a-z0-9_-]{1,32}$`)
	paramTypes    = []adapters.Type{adapters.Text, adapters.Integer, adapters.Number, adapters.Boolean}
	// A count in this pattern would copy the Unicode tables for each repeat: 10 MB.
	visible = regexp.MustCompile(`^[^\p{C}\p{Z}]+$`)
)

// checkShape holds all that is later printed of a description to plain names. Its
// error quotes only what has passed.
func checkShape(d adapters.Description) error {
	if len(d.Operations) > maxOperations {
		return fmt.Errorf("it has over %d operations", maxOperations)
	}
	seen := map[string]bool{}
	for _, operation := range d.Operations {
		switch {
		case !operationName.MatchString(operation.Name):
			return errors.New("an operation's name is not up to 64 lower-case letters, digits and underscores")
		case seen[operation.Name]:
			return fmt.Errorf("it lists %s twice", operation.Name)
		case len(operation.Params) > maxParams:
			return fmt.Errorf("%s has over %d parameters", operation.Name, maxParams)
		case slices.ContainsFunc(operation.Params, func(param adapters.Param) bool { return !slices.Contains(paramTypes, param.Type) }):
			return fmt.Errorf("a parameter of %s has an unknown type", operation.Name)
		}
		seen[operation.Name] = true
	}
	if d.Chat == nil {
		return nil
	}
	if !serviceName.MatchString(d.Chat.Service) {
		return errors.New("its chat service has no plain name")
	}
	ids := slices.Concat(d.Chat.Users, d.Chat.Rooms)
	if len(ids) > maxChatIDs {
		return fmt.Errorf("it lists over %d users and rooms", maxChatIDs)
	}
	if slices.ContainsFunc(ids, func(id string) bool { return utf8.RuneCountInString(id) > maxChatIDChars || !visible.MatchString(id) }) {
		return errors.New("the id of a user or room is empty, too long, or has a space or control character")
	}
	return nil
}

// oneLine makes a binary's words safe to print.
func oneLine(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return terminal.Visible(strings.Join(strings.Fields(text), " "))
}
