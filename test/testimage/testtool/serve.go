package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

// unhealthy is the file whose presence fails /healthz and the gRPC health check.
const unhealthy = "/tmp/unhealthy"

// serve prints "listening" once it does. Over HTTP and HTTPS it has these paths:
//
//	/healthz      200, or 500 while /tmp/unhealthy exists
//	/client       the caller's IP address
//	/request      the request's line and headers
//	/status/CODE  that status
//	/file/PATH    that file
//	all others    the reply text
func serve(args []string) error {
	host, _ := os.Hostname()
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	httpAddr := flags.String("http", ":8080", "address for HTTP; empty for none")
	httpsAddr := flags.String("https", "", "address for HTTPS, with a self-signed certificate")
	grpcAddr := flags.String("grpc", "", "address for the gRPC health service")
	udpAddr := flags.String("udp", "", "address at which each datagram gets the reply text")
	text := flags.String("text", host, "reply text")
	if err := flags.Parse(args); err != nil {
		return err
	}

	cleartextHTTP2 := new(http.Protocols)
	cleartextHTTP2.SetUnencryptedHTTP2(true)
	secure, err := selfSigned()
	if err != nil {
		return err
	}
	failed := make(chan error)
	for _, server := range []*http.Server{
		{Addr: *httpAddr, Handler: pages(*text)},
		{Addr: *httpsAddr, Handler: pages(*text), TLSConfig: secure},
		{Addr: *grpcAddr, Handler: http.HandlerFunc(grpcHealth), Protocols: cleartextHTTP2},
	} {
		if server.Addr == "" {
			continue
		}
		listener, err := net.Listen("tcp", server.Addr)
		if err != nil {
			return err
		}
		if server.TLSConfig != nil {
			listener = tls.NewListener(listener, server.TLSConfig)
		}
		go func() { failed <- server.Serve(listener) }()
	}
	if *udpAddr != "" {
		conn, err := net.ListenPacket("udp", *udpAddr)
		if err != nil {
			return err
		}
		go func() { failed <- answerDatagrams(conn, *text) }()
	}
	go func() { failed <- wait() }()
	fmt.Println("listening")
	return <-failed
}

func pages(text string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, text) })
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !healthy() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	mux.HandleFunc("/client", func(w http.ResponseWriter, r *http.Request) {
		ip, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintln(w, ip)
	})
	mux.HandleFunc("/request", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s\nHost: %s\n", r.Method, r.URL, r.Host)
		_ = r.Header.Write(w)
	})
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.WriteHeader(code)
	})
	mux.Handle("/file/", http.StripPrefix("/file", http.FileServer(http.Dir("/"))))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(r.Method, r.URL)
		mux.ServeHTTP(w, r)
	})
}

func healthy() bool {
	_, err := os.Stat(unhealthy)
	return err != nil
}

// grpcHealth answers grpc.health.v1.Health/Check, in few enough bytes to do without the gRPC library.
func grpcHealth(w http.ResponseWriter, r *http.Request) {
	const serving, notServing = 1, 2
	status := byte(serving)
	if !healthy() {
		status = notServing
	}
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Trailer", "Grpc-Status")
	_, _ = w.Write([]byte{0, 0, 0, 0, 2, 1 << 3, status}) // not compressed, two bytes long, field 1
	w.Header().Set("Grpc-Status", "0")
}

func answerDatagrams(conn net.PacketConn, text string) error {
	for buffer := make([]byte, 1500); ; {
		_, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return err
		}
		_, _ = conn.WriteTo([]byte(text+"\n"), from)
	}
}

func selfSigned() (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, err
}
