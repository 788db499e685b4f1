// Agent-http is an agent pinned to one HTTP API, feed or page. The supervisor starts it.
package main

import (
	"github.com/bulkhead/bulkhead/adapters/http"
	"github.com/bulkhead/bulkhead/agent"
)

func main() { agent.Main(http.New) }
