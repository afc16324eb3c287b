//go:build linux

package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	sysctlRoot = "/proc/sys/net"
	ipForward  = "ipv4/ip_forward"
	// sysctlFile lists the settings to restore, in order.
	sysctlFile = "sysctls.json"
)

type setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func setSysctl(name, value string) error {
	return os.WriteFile(filepath.Join(sysctlRoot, name), []byte(value), 0o644)
}

func enableForwarding(dir string) error {
	// Writing ip_forward also overwrites these, so they are noted with it.
	perLink, err := fs.Glob(os.DirFS(sysctlRoot), "ipv4/conf/*/forwarding")
	if err != nil {
		return err
	}
	var before []setting
	for _, name := range append([]string{ipForward, "ipv4/conf/all/accept_redirects"}, perLink...) {
		value, err := os.ReadFile(filepath.Join(sysctlRoot, name))
		if err != nil {
			continue // the link has just gone
		}
		s := setting{name, strings.TrimSpace(string(value))}
		if s == (setting{ipForward, "1"}) {
			return nil
		}
		before = append(before, s)
	}
	note, err := json.Marshal(before)
	if err != nil {
		return err
	}
	file := filepath.Join(dir, sysctlFile)
	if err := errors.Join(os.WriteFile(file+".new", note, 0o600), os.Rename(file+".new", file)); err != nil {
		return err
	}
	if err := setSysctl(ipForward, "1"); err != nil {
		return fmt.Errorf("cannot turn on IP forwarding (%w): in a container, run it with --privileged", err)
	}
	return nil
}

func restoreForwarding(dir string) error {
	file := filepath.Join(dir, sysctlFile)
	note, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var before []setting
	if err := json.Unmarshal(note, &before); err != nil {
		return fmt.Errorf("read %s: %w", file, err)
	}
	for _, s := range before {
		if err := setSysctl(s.Name, s.Value); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.Remove(file)
}
