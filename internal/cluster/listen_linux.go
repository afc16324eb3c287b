package cluster

import (
	"errors"
	"net"
	"syscall"
)

// beforeAddressExists listens on an address that the node will only later give to its bridge.
var beforeAddressExists = net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
	var refused error
	err := socket.Control(func(fd uintptr) {
		refused = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_FREEBIND, 1)
	})
	return errors.Join(err, refused)
}}
