package workspace

import (
	"io/fs"
	"syscall"
)

// changeTime returns the time that a program cannot set back, as it can ModTime.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }
