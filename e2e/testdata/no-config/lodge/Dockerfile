FROM golang AS builder
WORKDIR /src
COPY . .
RUN go build -ldflags "-s -w -X main.edition=full" -o /out/lodge ./cmd/lodge

FROM scratch
COPY --from=builder /out/lodge /lodge
COPY pages /usr/share/lodge
ENTRYPOINT ["/lodge", "serve"]
