//go:build !linux

package cli

func preferHugePages() (stop func()) { return func() {} }
