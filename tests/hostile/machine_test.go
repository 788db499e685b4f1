package hostile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/supervisor/confine"
)

// unfit says why the attacks cannot be tried on a machine with these gaps.
func unfit(gaps []confine.Gap) error {
	if len(gaps) == 0 {
		return nil
	}
	var why strings.Builder
	why.WriteString("tests/hostile shows that confinement holds, and this machine cannot fully confine an agent:\n")
	for _, gap := range gaps {
		fmt.Fprintf(&why, "  %s: %s; %s\n", gap, gap.Cause(), gap.Remedy())
	}
	why.WriteString("Bulkhead still runs here, without those protections. To test the rest:\n")
	why.WriteString("  go test $(go list ./... | grep -v tests/hostile)")
	return errors.New(why.String())
}

// Away from Linux no attack is compiled, and the package must not pass for that reason.
func TestThisMachineCanConfineAnAgent(t *testing.T) {
	if err := unfit(confine.Missing()); err != nil {
		t.Fatal(err)
	}
}

func TestAnUnfitMachineIsToldWhy(t *testing.T) {
	told := fmt.Sprint(unfit([]confine.Gap{confine.NoTruncate, confine.NoSeccomp}))
	for _, want := range []string{"landlock-truncate", "Linux 6.2 or later", "no seccomp filter", "To test the rest"} {
		if !strings.Contains(told, want) {
			t.Errorf("%q is missing from:\n%s", want, told)
		}
	}
}
