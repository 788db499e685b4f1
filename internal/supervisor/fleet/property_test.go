package fleet

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func TestAnyWayOfSavingAFileGivesTheSameAgent(t *testing.T) {
	enter(t)
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	rapid.Check(t, func(rt *rapid.T) {
		role, steps := rapid.StringMatching(`[é語🎉][é語🎉#=\[\]' \n]{0,30}[é語🎉]`).Draw(rt, "role"), rapid.IntRange(1, 100).Draw(rt, "steps")
		keys := []string{"run = 'agent-chat'", "pin = 'terminal'", "model = 'main'", `role = """` + role + `"""`, fmt.Sprint("limits.steps = ", steps)}
		text := "version = 1\nmodels.main.api = 'keyword'\n[agents.desk]"
		for _, key := range rapid.Permutation(keys).Draw(rt, "keys") {
			text += rapid.SampledFrom([]string{"\n", "\n\n\t", " # steps = 0\n  "}).Draw(rt, "gap") + key
		}
		text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(rt, "line end"))
		saved, err := rapid.SampledFrom(encodings).Draw(rt, "encoding").NewEncoder().String(text)
		if err != nil {
			rt.Fatal(err)
		}
		write(t, "fleet.toml", saved)
		loaded, err := Load("fleet.toml")
		if err != nil {
			rt.Fatal(err)
		}
		if got := loaded.Config("desk"); got.Role != role || got.Limits.Steps != steps {
			rt.Fatalf("got the role %q and %d steps", got.Role, got.Limits.Steps)
		}
	})
}
