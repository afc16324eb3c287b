//go:build !linux

package store

func fill(string) {}
