//go:build !linux

package confine

// Missing lists the protections that this machine lacks.
func Missing() []Gap { return []Gap{NoLandlock, NoSeccomp, NoMemoryLimit} }
