//go:build !linux

package slack

import "time"

// Allow does nothing, since only Linux has the setting.
func Allow(time.Duration) {}

// WaitTurn does nothing either.
func WaitTurn() {}
