// Command agent-chat is an agent that is pinned to one chat service, or to the
// terminal. The supervisor starts it.
package main

import (
	"github.com/bulkhead/bulkhead/adapters/chat"
	"github.com/bulkhead/bulkhead/agent"
)

func main() { agent.Main(chat.New) }
