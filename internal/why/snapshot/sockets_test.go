package snapshot

import (
	"fmt"
	"testing"
)

const tables = `table tcp
  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 11 1
   1: 0100007F:1F90 0100007F:9C40 01 00000000:00000000 00:00000000 00000000     0        0 12 1
table tcp6
   0: 00000000000000000000000001000000:01BB 00000000000000000000000000000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 13 1
table udp
   0: 00000000:0035 00000000:0000 07 00000000:00000000 00:00000000 00000000     0        0 14 2
lrwx------ 1 root root 64 Jan 1 00:00 3 -> socket:[11]
`

func TestSocketsOnTheHostNetworkBelongToWhoHasThemOpen(t *testing.T) {
	sockets, err := socketsWish{hostNetwork: true}.parse(tables)
	got := ""
	for _, socket := range sockets {
		got += fmt.Sprintf("%s/%s %t; ", socket.Address, socket.Protocol, socket.Pod != nil)
	}
	if want := "127.0.0.1:8080/TCP true; [::1]:443/TCP false; 0.0.0.0:53/UDP false; "; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func FuzzSockets(f *testing.F) {
	f.Add(tables)
	f.Fuzz(func(t *testing.T, text string) {
		sockets, _ := socketsWish{}.parse(text)
		for _, socket := range sockets {
			if !socket.Address.IsValid() {
				t.Errorf("a socket has no address: %+v", socket)
			}
		}
	})
}
