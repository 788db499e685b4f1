// Supervisor runs, checks and operates a fleet of agents.
package main

import (
	"os"

	"github.com/bulkhead/bulkhead/internal/supervisor/cli"
)

func main() {
	os.Exit(cli.Main())
}
