package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// franz-go has no properties, so these are librdkafka's.
var securityProperties = []string{
	"security.protocol", "ssl.ca.location", "ssl.certificate.location", "ssl.key.location",
	"sasl.mechanism", "sasl.username", "sasl.password",
}

func franzSecurity(j *job) ([]kgo.Opt, error) {
	var options []kgo.Opt
	if strings.HasSuffix(j.property("security.protocol", ""), "SSL") {
		config, err := tlsConfig(j)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	user, password := j.property("sasl.username", ""), j.property("sasl.password", "")
	switch mechanism := j.property("sasl.mechanism", ""); mechanism {
	case "":
		return options, nil
	case "PLAIN":
		return append(options, kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism())), nil
	case "SCRAM-SHA-512":
		return append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism())), nil
	default:
		return nil, fmt.Errorf("this program does not log in with %s", mechanism)
	}
}

func tlsConfig(j *job) (*tls.Config, error) {
	ca, err := os.ReadFile(j.property("ssl.ca.location", ""))
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(ca)
	if file := j.property("ssl.certificate.location", ""); file != "" {
		own, err := tls.LoadX509KeyPair(file, j.property("ssl.key.location", ""))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}
