"""onnxruntime-web itself, with a record of what it was last given and of its live sessions.

With `held` set, a session is not created until `resume()` is called. `beforeLoad` and `afterLoad`
are called around the creation of a session that has data files.
"""

from pyodide.code import run_js

spy_on = run_js("""(ort) => {
  const spy = { Tensor: ort.Tensor, env: ort.env, live: 0, released: 0, options: {} };
  const create = async (model, options) => {
    Object.assign(spy, { model, options });
    if (spy.held) await new Promise((resolve) => (spy.resume = resolve));
    if (options.externalData) spy.beforeLoad?.();
    const session = await ort.InferenceSession.create(model, options);
    if (options.externalData) spy.afterLoad?.();
    const release = session.release.bind(session);
    session.release = () => release().then(() => (spy.live--, spy.released++));
    spy.live++;
    return session;
  };
  return Object.assign(spy, { InferenceSession: { create } });
}""")
