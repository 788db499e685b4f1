// Command agent-workspace is the agent for one folder. The supervisor starts it.
package main

import (
	"github.com/bulkhead/bulkhead/adapters/workspace"
	"github.com/bulkhead/bulkhead/agent"
)

func main() { agent.Main(workspace.New) }
