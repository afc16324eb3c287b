package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

func get(args []string) error {
	flags := flag.NewFlagSet("get", flag.ExitOnError)
	insecure := flags.Bool("k", false, "accept any certificate")
	caFile := flags.String("ca", "", "file of the authorities to trust")
	tokenFile := flags.String("token", "", "file of a bearer token to send")
	timeout := flags.Duration("timeout", 5*time.Second, "limit for the whole request")
	if flags.Parse(args) != nil || flags.NArg() != 1 {
		return errUsage
	}
	request, err := http.NewRequest(http.MethodGet, flags.Arg(0), nil)
	if err != nil {
		return err
	}
	config := &tls.Config{InsecureSkipVerify: *insecure}
	if *caFile != "" {
		pem, err := os.ReadFile(*caFile)
		if err != nil {
			return err
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(pem)
	}
	if *tokenFile != "" {
		token, err := os.ReadFile(*tokenFile)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	client := &http.Client{Timeout: *timeout, Transport: &http.Transport{TLSClientConfig: config}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(os.Stdout, response.Body); err != nil {
		return err
	}
	if response.StatusCode >= http.StatusBadRequest {
		return errors.New(response.Status)
	}
	return nil
}

func udp(args []string) (err error) {
	flags := flag.NewFlagSet("udp", flag.ExitOnError)
	from := flags.String("from", ":0", "local address, to reuse a flow")
	timeout := flags.Duration("timeout", 2*time.Second, "how long to wait for the reply")
	if flags.Parse(args) != nil || flags.NArg() != 1 {
		return errUsage
	}
	var dialer net.Dialer
	if dialer.LocalAddr, err = net.ResolveUDPAddr("udp", *from); err != nil {
		return err
	}
	conn, err := dialer.Dial("udp", flags.Arg(0))
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(*timeout)); err != nil {
		return err
	}
	if _, err := conn.Write([]byte("hello\n")); err != nil {
		return err
	}
	reply := make([]byte, 1500)
	n, err := conn.Read(reply)
	fmt.Printf("%s", reply[:n])
	return err
}

func dns(args []string) (err error) {
	if len(args) == 1 {
		args = []string{"a", args[0]}
	}
	if len(args) != 2 {
		return errUsage
	}
	var answers []string
	switch name := args[1]; strings.ToLower(args[0]) {
	case "a":
		answers, err = net.LookupHost(name)
	case "ptr":
		answers, err = net.LookupAddr(name)
	case "txt":
		answers, err = net.LookupTXT(name)
	case "cname":
		answers = make([]string, 1)
		answers[0], err = net.LookupCNAME(name)
	case "srv":
		var records []*net.SRV
		_, records, err = net.LookupSRV("", "", name)
		for _, record := range records {
			answers = append(answers, fmt.Sprintf("%s:%d", record.Target, record.Port))
		}
	default:
		err = errUsage
	}
	if err != nil {
		return err
	}
	slices.Sort(answers)
	fmt.Println(strings.Join(answers, "\n"))
	return nil
}
