// Shop is the service that the deploy tests deploy. It serves its folder on each address that it is given.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"strings"
)

func main() {
	log.Println("starting with", os.Getenv("GREETING"))
	http.Handle("/", http.FileServer(http.Dir(".")))
	http.HandleFunc("/self", func(reply http.ResponseWriter, _ *http.Request) {
		json.NewEncoder(reply).Encode(append(os.Args[2:], os.Getenv("GREETING"), os.Getenv("QUOTED")))
	})
	http.HandleFunc("/pid", func(reply http.ResponseWriter, _ *http.Request) { json.NewEncoder(reply).Encode(os.Getpid()) })
	for address := range strings.SplitSeq(os.Args[1], ",") {
		go func() { log.Fatal(http.ListenAndServe(address, nil)) }()
	}
	select {}
}
