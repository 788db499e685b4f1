package wire

import "runtime/debug"

// version is set by a release build, with -ldflags "-X".
var version string

// Version names this build, for --version.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
