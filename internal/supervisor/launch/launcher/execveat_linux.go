//go:build arm64 || riscv64 || loong64

package launcher

const sysExecveat = 281
