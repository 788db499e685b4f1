// Command careless links what no agent may, and calls none of it.
package main

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/bulkhead/bulkhead/adapters"
	web "github.com/bulkhead/bulkhead/adapters/http"
	"github.com/bulkhead/bulkhead/adapters/workspace"
	"github.com/bulkhead/bulkhead/agent"
)

func main() {
	switch os.Getenv("CARELESS") {
	case "wait":
		_, _ = os.Stdout.WriteString("ready\n")
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "never":
		_ = exec.Command("").Run()
		_, _ = http.Get("")
		_, _ = net.Listen("", "")
	default:
		agent.Main(func(settings adapters.Settings) (adapters.Adapter, error) {
			if settings.PinKind == adapters.PinFolder {
				return workspace.New(settings)
			}
			return web.New(settings)
		})
	}
}
