//go:build !system

package faults

func systemFaults() []fault { return nil }
