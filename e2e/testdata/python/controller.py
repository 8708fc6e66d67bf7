"""A controller with no Kubernetes library: it signs each ConfigMap that asks it to."""
import base64
import json
import os
import re
import ssl
import urllib.request

with open(os.environ["KUBECONFIG"]) as file:
    config = dict(re.findall(r"([\w-]+): (\S+)", file.read()))
tls = ssl.create_default_context(cadata=base64.b64decode(config["certificate-authority-data"]).decode())
config_maps = f"{config['server']}/api/v1/namespaces/{config['namespace']}/configmaps"


def call(method, url, body=None):
    headers = {"Authorization": "Bearer " + config["token"], "Content-Type": "application/merge-patch+json"}
    return urllib.request.urlopen(urllib.request.Request(url, body, headers, method=method), context=tls)


while True:
    try:
        for line in call("GET", config_maps + "?watch=true"):
            config_map = json.loads(line)["object"]
            if config_map.get("data") == {"do": "sign"}:
                call("PATCH", f"{config_maps}/{config_map['metadata']['name']}", b'{"data": {"by": "Python"}}')
    except OSError as error:
        print("watching again after", error, flush=True)
