import { expect, test } from "./harness/fixtures.js";
import { CHECKS, PATHS, withModels } from "./remote-models.js";

const TRANSPORTS = {
  fetch: { options: {}, blocking: false },
  XHR: { options: { jspi: false, byob: false }, blocking: true },
};

for (const [transport, { options, blocking }] of Object.entries(TRANSPORTS)) {
  test.describe(transport, () => {
    for (const cors of ["open", "hidden"]) {
      test(`every host works with CORS ${cors}`, async ({ python, serve, models }) => {
        const py = await python(options);
        for (const host of await py.call(`${CHECKS}:host_names`)) {
          // XHR gives nothing of a reply that was cut, so it cannot get past such a host.
          if (blocking && host === "cut every 100 kB") continue;
          const site = await serve(models, { cors });
          for (const path of PATHS) {
            const reading = py.call(`${CHECKS}:read_each_way`, { site, path, blocking, host });
            const warnings = await reading.catch((error) => error.message.slice(-600));
            expect.soft([0, 2], `${host}, ${path}`).toContain(warnings);
            if (host === "plain" && !(blocking && cors === "hidden")) expect(warnings).toBe(0);
          }
          const methods = (await site.requests()).map((request) => request.method);
          expect(new Set(methods)).toEqual(new Set(["GET"]));
          expect(await site.waitIdle(), host).toBe(true);
        }
      });
    }

    test("each failure says what to do", async ({ python, serve, models }) => {
      const py = await python(options);
      for (const [behaviour, message, seconds = 30] of [
        [{ cors: "off" }, /TransportError.*Access-Control-Allow-Origin/],
        [{ token: "secret" }, /401.*Authorization/],
        [{ fail: { status: 403, body: "hunter2 has expired" } }, /403.*has expired/],
        [{ shift_range: 1 }, /cannot be trusted/],
        [{ stall: { after: 0, times: null } }, /timed out/, 0.2],
      ]) {
        const url = (await serve(models, behaviour)).url(`${PATHS[0]}?sig=hunter2`);
        const failure = await py.call(`${CHECKS}:failure`, { url, blocking, seconds });
        expect(failure).toMatch(message);
        expect(failure).not.toContain("hunter2");
      }
    });

    test("the browser's HTTP cache hides no change", async ({ python, serve, models }) => {
      const py = await python(options);
      const site = await serve(models, { headers: { "Cache-Control": "max-age=3600" } });
      for (const version of [0, 1]) {
        withModels(models, `publish(folder / "changing", weights(${version}))`);
        for (const path of ["changing/model.onnx", "changing/model.onnx?sig=1"]) {
          await py.call(`${CHECKS}:read_each_way`, { site, path, blocking, version });
        }
      }
    });

    test("a host that caps each response", async ({ python, serve, models }) => {
      const py = await python(options);
      const shapes = '{f"w{n}": (50_000,) for n in range(40)}';
      withModels(models, `publish(folder / "many", random_weights(${shapes}))`);
      const site = await serve(models, { response_mbit: blocking ? 200 : 16, latency_ms: 50 });
      await py.call(`${CHECKS}:load_many`, { url: site.url("many/model.onnx"), blocking });
      const atOnce = 1 + Math.max(...(await site.requests()).map((request) => request.others));
      if (blocking) expect(atOnce).toBeLessThan(3);
      else expect(atOnce).toBeGreaterThan(3);
    });

    test("a token does not follow a redirect", async ({ python, serve, models }) => {
      const py = await python(options);
      const site = await serve(models, { token: "secret", redirect: "by-size" });
      const headers = { Authorization: "Bearer secret" };
      await py.call(`${CHECKS}:read_each_way`, { site, path: PATHS[1], blocking, headers });
      const elsewhere = (await site.requests()).filter((r) => r.origin === site.otherOrigin);
      expect(elsewhere.length).toBeGreaterThan(0);
      expect(JSON.stringify(elsewhere)).not.toContain("secret");
    });
  });
}

test("another header is not let near a redirect", async ({ python, serve, models }) => {
  const py = await python();
  const site = await serve(models, { redirect: "signed" });
  const args = { url: site.url(PATHS[0]), headers: { "X-Api-Key": "secret" } };
  expect(await py.call(`${CHECKS}:failure`, args)).toContain("Authorization header");
  expect((await site.requests()).every((r) => r.origin === site.origin)).toBe(true);
});

for (const cors of ["open", "hidden"]) {
  test(`republishing is noticed with CORS ${cors}`, async ({ python, serve, models }) => {
    const py = await python();
    // The host sends no date, so with hidden headers only the sizes are left to tell.
    const site = await serve(models, { cors, last_modified: false });
    withModels(models, `publish(folder / "changing", weights(), "model.data")`);
    const url = site.url("changing/model.onnx");
    await py.run("import onnxfs; model = await onnxfs.open_async(url)", { url });
    withModels(models, `publish(folder / "changing", weights(1), "model.data2")`);
    await expect(py.run("await model.read_async()")).rejects.toThrow("SourceChangedError");
  });

  test(`a new size is noticed between reads with CORS ${cors}`, async ({
    python,
    serve,
    models,
  }) => {
    const py = await python();
    const site = await serve(models, { cors, etag: null, last_modified: false });
    withModels(models, `publish(folder / "changing", weights(), "model.data")`);
    const url = site.url("changing/model.onnx");
    await py.run("import onnxfs; model = await onnxfs.open_async(url)", { url });
    await py.run("_ = await model.read_async(['bias'])");
    withModels(models, `write(folder / "changing" / "model.data", bytes(5_000_000))`);
    await expect(py.run("await model.read_async(['last'])")).rejects.toThrow("SourceChangedError");
  });

  test(`many files share six connections with CORS ${cors}`, async ({ python, serve, models }) => {
    const py = await python();
    const site = await serve(models, { cors });
    await py.call(`${CHECKS}:read_scattered`, {
      url: site.url("scattered/model.onnx"),
      seconds: 30,
    });
    expect(await site.waitIdle()).toBe(true);
  });
}

test("waiting for a connection is not a stall", async ({ python, serve, models }) => {
  const py = await python();
  const site = await serve(models, { mbit: 60 });
  await py.call(`${CHECKS}:read_scattered`, {
    url: site.url("scattered/model.onnx"),
    seconds: 0.5,
  });
});

test("thousands of reads at once", async ({ python, serve, models }) => {
  const py = await python();
  const url = (await serve(models)).url(PATHS[1]);
  expect(await py.call(`${CHECKS}:read_rows`, { url, count: 2000 })).toBe(2002);
});

test("cancelling stops every request", async ({ python, serve, models }) => {
  const py = await python();
  await py.call(`${CHECKS}:cancel`, { site: await serve(models), path: PATHS[1] });
});

test("a content security policy must list the host", async ({ python, serve, models }) => {
  const py = await python({ where: "main", fresh: true });
  const [allowed, barred] = [await serve(models), await serve(models)];
  await py.page.evaluate((origin) => {
    const content = `connect-src 'self' ${origin}; script-src 'self' 'unsafe-eval'`;
    const policy = { httpEquiv: "Content-Security-Policy", content };
    document.head.append(Object.assign(document.createElement("meta"), policy));
  }, allowed.origin);
  expect(await py.call(`${CHECKS}:failure`, { url: allowed.url(PATHS[1]) })).toBe("no error");
  expect(await py.call(`${CHECKS}:failure`, { url: barred.url(PATHS[1]) })).toMatch("connect-src");
});
