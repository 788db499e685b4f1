package cluster

import (
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

const accountsPreamble = `# Written by "supervisor cluster accounts". It holds no secret.
# Every server of the cluster needs these settings, besides TLS for clients and routes:
#
#   max_payload: 2MB
#   jetstream { sync_interval: always }
#   accounts { include "this file" }
`

// Accounts returns the hosts' accounts, in the form that nats-server includes in its
// `accounts` block. They depend on the hosts alone, so agents come and go freely.
func Accounts(c *fleet.Cluster) string {
	var out strings.Builder
	out.WriteString(accountsPreamble)
	hosts := c.Hosts()
	for _, host := range hosts {
		var exports, imports strings.Builder
		for _, other := range hosts {
			if other != host {
				fmt.Fprintf(&exports, "    { service: %q, accounts: [%q] }\n", between(other, host)+">", account(other))
				fmt.Fprintf(&imports, "    { service: { account: %q, subject: %q } }\n", account(other), between(host, other)+">")
			}
		}
		fmt.Fprintf(&out, "\n%q {\n  jetstream: enabled\n  users: [{ nkey: %q }]\n  exports: [\n%s  ]\n  imports: [\n%s  ]\n}\n",
			account(host), c.Keys[host], &exports, &imports)
	}
	return out.String()
}

func account(host string) string { return "bulkhead-" + host }
