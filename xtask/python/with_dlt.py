"""Copies PaymentIntents with dlt: with_dlt.py SIMULATOR FORMAT|delta|POSTGRES_URL."""

import os
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit


def main(base_url: str, destination: str) -> None:
    # dlt may read its settings as soon as it is imported.
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    os.environ["DATA_WRITER__DISABLE_COMPRESSION"] = "true"
    import dlt
    from dlt.sources.rest_api import rest_api_source

    source = rest_api_source(
        {
            "client": {
                "base_url": base_url,
                "auth": {"type": "bearer", "token": os.environ["STRIPE_SECRET_KEY"]},
                "paginator": {
                    "type": "cursor",
                    "cursor_path": "data[-1].id",
                    "cursor_param": "starting_after",
                    "has_more_path": "has_more",
                },
            },
            "resources": [
                {
                    "name": "payment_intents",
                    "endpoint": {
                        "path": "v1/payment_intents",
                        "params": {"limit": 100},
                        "data_selector": "data",
                    },
                }
            ],
        },
        max_table_nesting=0,
    )
    if destination.startswith("postgresql://"):
        # dlt does not look for the login among a URL's parameters.
        url = urlsplit(destination)
        login = "{user}:{password}".format_map(dict(parse_qsl(url.query)))
        database = f"postgresql://{login}@{url.netloc}{url.path}"
        # CSV makes dlt use COPY, where its default is INSERT.
        target, file_format = dlt.destinations.postgres(database), "csv"
    else:
        folder = Path("out").resolve().as_uri()
        target, file_format = dlt.destinations.filesystem(folder), destination
    pipeline = dlt.pipeline(
        "bench", pipelines_dir="dlt", destination=target, dataset_name="bench"
    )
    if file_format == "delta":
        pipeline.run(source, table_format="delta")
    else:
        pipeline.run(source, loader_file_format=file_format)


if __name__ == "__main__":
    main(*sys.argv[1:])
