// Package pinned is one endpoint with its secret.
package pinned

// Endpoint is one scheme, host and port.
type Endpoint struct{}
