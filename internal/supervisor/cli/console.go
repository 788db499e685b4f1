package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

// console is what every command is given.
type console struct {
	File         string // the fleet file
	In, Out, Err *os.File
}

// jsonFlag is embedded by the commands that report.
type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON."`
}

func (c *console) printJSON(report any) error {
	encoder := json.NewEncoder(c.Out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

func (c *console) warn(warnings []fleet.Problem) {
	for _, warning := range warnings {
		fmt.Fprintln(c.Err, "warning:", warning)
	}
}
